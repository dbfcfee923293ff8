import { Database, SQLiteError } from "bun:sqlite";
import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** A newer lock file is never removed, since its process may not have locked it yet. */
const YOUNG_MS = 60_000;

/**
 * Tells which processes that share the folder are still running. Each locks a file of its own, and the system takes
 * the lock away however the process ends. A process id would not do: ids are reused, and differ between containers.
 */
export type Presence = { own: string; isAlive(process: string): boolean; leave(): void };

function isLocked(path: string): boolean {
  try {
    using lock = new Database(path, { readonly: true });
    lock.run("PRAGMA schema_version");
    return false;
  } catch (error) {
    return error instanceof SQLiteError && error.code === "SQLITE_BUSY";
  }
}

export function enter(folder: string): Presence {
  const pathOf = (process: string): string => join(folder, `process-${process}.lock`);
  for (const name of readdirSync(folder).filter((each) => /^process-.*\.lock$/.test(each))) {
    const path = join(folder, name);
    const age = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity);
    if (age > YOUNG_MS && !isLocked(path)) rmSync(path, { force: true });
  }

  const own = crypto.randomUUID().slice(-12);
  writeFileSync(pathOf(own), "", { mode: 0o600 });
  const lock = new Database(pathOf(own));
  lock.run("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  return {
    own,
    isAlive: (process) => process === own || isLocked(pathOf(process)),
    leave() {
      lock.close();
      rmSync(pathOf(own), { force: true });
    },
  };
}
