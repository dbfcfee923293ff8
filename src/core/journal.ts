import type { Reply } from "./dialect.ts";

export type Undo = { data: unknown; bytes: number };

const JOURNAL_BYTES = 64 * 1024 * 1024;
/** What a record costs beside the engine's data. */
const RECORD_BYTES = 600;
/** The more records are kept, the more garbage the collector would let pile up beside them. */
const BYTES_PER_COLLECTION = 4 * 1024 * 1024;

export type UndoRecord = Undo & {
  id: string;
  client: string;
  environment: string;
  tool: string;
  scope: Reply;
  time: number;
  run?: string;
};

/** The undo records of every client, in this process's memory. The oldest leave first. */
export type Journal = {
  /** The most bytes that a new record may take without pushing out another page of the same run. */
  room(run: string | undefined): number;
  add(record: Omit<UndoRecord, "id" | "time">): string;
  find(client: string, id: string): UndoRecord | undefined;
  /** Newest first. */
  list(client: string): UndoRecord[];
  remove(id: string): void;
};

export function createJournal(capacity: number = JOURNAL_BYTES): Journal {
  const records = new Map<string, UndoRecord>();
  // A map's iterator sees later entries, so one that is kept finds the oldest without stepping over deleted ones.
  const oldest = records.keys();
  let used = 0;
  let sinceCollection = 0;

  function remove(id: string): void {
    used -= records.get(id)?.bytes ?? 0;
    records.delete(id);
  }

  return {
    room(run) {
      let room = capacity - RECORD_BYTES;
      let isKept = false;
      // Eviction goes in order, so everything from the run's first page on must stay.
      for (const record of run === undefined ? [] : records.values()) {
        isKept ||= record.run === run;
        if (isKept) room -= record.bytes;
      }
      return room;
    },
    add(record) {
      const id = `u_${crypto.randomUUID().replaceAll("-", "").slice(-14)}`;
      const bytes = record.bytes + RECORD_BYTES;
      while (used + bytes > capacity && records.size > 0) remove(oldest.next().value as string);
      records.set(id, { ...record, bytes, id, time: Date.now() });
      used += bytes;
      sinceCollection += bytes;
      if (sinceCollection > BYTES_PER_COLLECTION) {
        sinceCollection = 0;
        setTimeout(() => Bun.gc(true));
      }
      return id;
    },
    find(client, id) {
      const record = records.get(id);
      return record?.client === client ? record : undefined;
    },
    list: (client) => [...records.values()].filter((record) => record.client === client).reverse(),
    remove,
  };
}
