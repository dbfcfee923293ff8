import { existsSync } from "node:fs";
import type { Settings } from "../../config/table.ts";
import { Failure } from "../failure.ts";
import type { Log } from "../log.ts";
import type { OpenDatabase } from "./connect.ts";
import { statePath } from "./folder.ts";

const UPKEEP_MS = 3_600_000;

type DatabaseWork<T> = (database: OpenDatabase) => T;

/** The database cannot be used, and the message says why. */
export class StateUnavailable extends Failure {
  constructor(path: string, cause: string) {
    super("unavailable", `The state database ${path} cannot be used: ${cause}.`);
  }
}

/** What outlives the process. The file is opened at the first use, and each method may throw StateUnavailable. */
export type State = {
  /** Gives undefined where there is no file yet, and creates none. */
  read<T>(work: DatabaseWork<T>): Promise<T | undefined>;
  /** Runs `work` in a transaction. What it wrote survives the end of the process, however that comes. */
  write<T>(work: DatabaseWork<T>): Promise<T>;
  /** The same, and it survives a power cut too. Writes that wait at the same time share one flush. */
  flush<T>(work: DatabaseWork<T>): Promise<T>;
  /** Takes what was deleted out of the write-ahead log too, and gives the room back. */
  scrub(): Promise<void>;
  close(): Promise<void>;
};

type Waiting = { run: DatabaseWork<() => void>; reject(error: unknown): void; needsFlush: boolean };

export function createState(settings: Settings, log: Log): State {
  let opened: OpenDatabase | undefined;
  let lasting: StateUnavailable | undefined;
  let waiting: Waiting[] = [];
  let isFlushing: boolean | undefined;
  let timer: Timer | undefined;
  let loading: ReturnType<typeof load> | undefined;

  async function load(): Promise<typeof import("./connect.ts") & typeof import("./upkeep.ts")> {
    return { ...(await import("./connect.ts")), ...(await import("./upkeep.ts")) };
  }

  async function use<T>(work: (database: OpenDatabase, code: Awaited<ReturnType<typeof load>>) => T): Promise<T> {
    loading ??= load();
    const code = await loading;
    if (lasting) throw lasting;
    try {
      // Records that go to a file that was deleted or moved away would be lost at the next start.
      if (opened && !opened.isInPlace()) release();
      if (!opened) {
        opened = code.connect(statePath(settings));
        code.keepUp(opened, log);
        timer = setInterval(() => use((database) => code.keepUp(database, log)).catch(() => {}), UPKEEP_MS).unref();
      }
      return work(opened, code);
    } catch (error) {
      if (error instanceof Failure) throw error;
      const { cause, isLasting } = code.explain(error);
      const failure = new StateUnavailable(statePath(settings), cause);
      if (isLasting) lasting = failure;
      throw failure;
    }
  }

  async function commitWaiting(): Promise<void> {
    const group = waiting;
    waiting = [];
    if (group.length === 0) return;
    const needsFlush = group.some((each) => each.needsFlush);
    try {
      const answers = await use((database, code) => {
        if (isFlushing !== needsFlush) database.sql.run(`PRAGMA synchronous = ${needsFlush ? "FULL" : "NORMAL"}`);
        isFlushing = needsFlush;
        return code.inTransaction(database.sql, () => group.map((each) => each.run(database)));
      });
      for (const answer of answers) answer();
    } catch (error) {
      for (const each of group) each.reject(error);
    }
  }

  function enqueue<T>(work: DatabaseWork<T>, needsFlush: boolean): Promise<T> {
    return new Promise((resolve, reject) => {
      const run: Waiting["run"] = (database) => {
        const result = work(database);
        return () => resolve(result);
      };
      if (waiting.push({ run, reject, needsFlush }) === 1) setImmediate(commitWaiting);
    });
  }

  function release(): void {
    clearInterval(timer);
    opened?.sql.close();
    opened?.presence.leave();
    opened = undefined;
    isFlushing = undefined;
  }

  return {
    read: async (work) => (opened || existsSync(statePath(settings)) ? use(work) : undefined),
    write: (work) => enqueue(work, false),
    flush: (work) => enqueue(work, true),
    scrub: () => use((database, code) => code.scrub(database.sql)),
    async close() {
      await commitWaiting();
      release();
    },
  };
}

/** For what is worth keeping, but must not stop a call. */
export function unlessUnavailable(error: unknown): undefined {
  if (error instanceof StateUnavailable) return undefined;
  throw error;
}

let lastTime = 0;

/** An id that sorts by time, and that no other process makes. */
export function newId(kind: string): string {
  lastTime = Math.max(Date.now() * 36, lastTime + 1);
  return `${kind}_${lastTime.toString(36).padStart(10, "0")}${crypto.randomUUID().slice(-6)}`;
}
