import { bytesOf, type Resp } from "../command.ts";
import type { Change } from "../dialect.ts";
import { must } from "../errors.ts";
import type { Features } from "./features.ts";
import type { Place, Query } from "./queries.ts";
import { expiryCommands, expiryOf, type KeyState } from "./state.ts";

/** What one key held before a write. Bytes are kept as latin1 text, since a Buffer would pin its socket chunk. */
export type Snapshot = {
  db: number;
  key: string;
  /** The DUMP; absent for a key that did not exist. */
  dump?: string;
  expiresAt: number;
  /** What the write left. Unknown if its reply never came. */
  after?: KeyState;
};

/** What a snapshot costs in memory beside its key and dump. */
export const SNAPSHOT_BYTES = 400;
/** The first byte of the DUMP of a hash with no expiring field, in each of its encodings. */
const PLAIN_HASH_TYPES = [4, 9, 13, 16];

export function snapshotQuery({ db, key }: Place, features: Features): Query {
  return { db, commands: [["DUMP", key], ...expiryCommands(key, features)] };
}

export function snapshotOf({ db, key }: Place, [dump, ...expiry]: Resp[], features: Features): Snapshot {
  const bytes = must(dump) as Buffer | null;
  const expiresAt = bytes ? expiryOf(expiry, features) : 0;
  return { db, key: bytesOf(key).toString("latin1"), dump: bytes?.toString("latin1"), expiresAt, after: undefined };
}

export function mayHaveExpiringFields({ dump }: Snapshot): boolean {
  return dump !== undefined && !PLAIN_HASH_TYPES.includes(dump.charCodeAt(0));
}

export function placeOf({ db, key }: Snapshot): Place {
  return { db, key: Buffer.from(key, "latin1") };
}

/** The write that puts the snapshots back, if each key is still as the first write left it. */
export function restoring(snapshots: Snapshot[]): Change {
  const change: Change = { kind: "change", origin: "internal", parts: [], expect: [], isUndo: true };
  for (const snapshot of snapshots) {
    const { dump, expiresAt, after } = snapshot;
    const { db, key } = placeOf(snapshot);
    const restore =
      dump === undefined ? ["UNLINK", key] : ["RESTORE", key, "0", Buffer.from(dump, "latin1"), "REPLACE"];
    change.parts.push({ db, commands: expiresAt ? [restore, ["PEXPIREAT", key, String(expiresAt)]] : [restore] });
    if (after) change.expect.push({ db, key, since: "the write", state: after, withExpiry: true });
  }
  return change;
}
