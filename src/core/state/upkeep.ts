import type { Database } from "bun:sqlite";
import type { Log } from "../log.ts";
import { inTransaction, type OpenDatabase } from "./connect.ts";

/** Erasing takes the write lock, which other processes must not wait long for. */
const PARTS_PER_TRANSACTION = 200;

type Unfinished = { id: string; tool: string; environment: string; scope: string; client: string; keys: string };

/** Takes what was deleted out of the write-ahead log too, and gives the free pages back to the disk. */
export function scrub(sql: Database): void {
  sql.query("PRAGMA incremental_vacuum").values();
  sql.run("PRAGMA wal_checkpoint(TRUNCATE)");
}

/** Erases the records that `condition` selects, and gives their number. */
export function eraseRecords(sql: Database, condition: string, value: string | number): number {
  const chosen = `SELECT id FROM undo_records WHERE ${condition}`;
  const count = sql.query<{ count: number }, [typeof value]>(`SELECT count(*) AS count FROM (${chosen})`);
  const found = count.get(value)?.count ?? 0;
  const erase = sql.query(`DELETE FROM undo_parts WHERE number IN (
    SELECT number FROM (${chosen}) JOIN undo_parts ON record = id LIMIT ${PARTS_PER_TRANSACTION})`);
  for (let isMore = found > 0; isMore; ) isMore = inTransaction(sql, () => erase.run(value).changes > 0);
  return found;
}

/** A process that died between a write and its reply left no audit line, so the next one writes it. */
function auditUnfinished({ sql, presence }: OpenDatabase, log: Log): void {
  const senders = sql.query<{ sent_by: string }, []>("SELECT DISTINCT sent_by FROM undo_parts WHERE sent_by NOT NULL");
  for (const { sent_by: sender } of senders.all().filter((row) => !presence.isAlive(row.sent_by))) {
    const unfinished = inTransaction(sql, () => {
      const records = sql.query<Unfinished, [string]>(`SELECT id, tool, environment, scope, client, sample_keys AS keys
        FROM undo_records WHERE id IN (SELECT record FROM undo_parts WHERE sent_by = ?)`);
      const found = records.all(sender);
      sql.run("UPDATE undo_parts SET sent_by = NULL WHERE sent_by = ?", [sender]);
      return found;
    });
    for (const { id, tool, environment, scope, client, keys } of unfinished) {
      const where = { tool, environment, ...JSON.parse(scope), client };
      log.audit({ audit: "write", outcome: "unknown", keys: JSON.parse(keys), undo_id: id, ...where });
    }
  }
}

/** Runs when the database is opened, and every hour after that. */
export function keepUp(database: OpenDatabase, log: Log): void {
  const { sql } = database;
  const now = Date.now();
  auditUnfinished(database, log);
  const records = eraseRecords(sql, "expires <= ?", now);
  const jobs = sql.query<{ id: string }, [number]>("SELECT id FROM jobs WHERE expires <= ?").all(now);
  for (const { id } of jobs) {
    inTransaction(sql, () => {
      sql.run("DELETE FROM job_batches WHERE job = ?", [id]);
      sql.run("DELETE FROM jobs WHERE id = ?", [id]);
    });
  }
  const isDue = sql.query("SELECT 1 FROM history WHERE expires <= ?").get(now) !== null;
  if (isDue) inTransaction(sql, () => sql.run("DELETE FROM history WHERE expires <= ?", [now]));
  if (isDue || records + jobs.length > 0) scrub(sql);
}
