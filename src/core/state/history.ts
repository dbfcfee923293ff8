import type { Database } from "bun:sqlite";
import { HOUR_MS } from "../format.ts";
import { type State, unlessUnavailable } from "./database.ts";
import { HISTORY_TABLE } from "./migrations.ts";

const KEPT_MS = 30 * 24 * HOUR_MS;
/** Of older entries one is kept for each hour, so that a frequent cron job does not fill the disk. */
const ALL_KEPT_MS = 2 * HOUR_MS;

type Counters = Record<string, number>;
export type Stamp = { id: string; time: number; isExact: boolean };
/** The totals of one run. They must hold no stored value and no secret. */
type HistoryEntry = Stamp & { totals: unknown };

/** What earlier runs found on one target. */
export type History = {
  /**
   * Saves an entry, in place of one with its id. Gives those of the series' other entries that `choose` takes from all
   * of them, oldest first. Where the database cannot be used, this process's memory stands in.
   */
  record(
    series: unknown[],
    entry: HistoryEntry,
    choose: (earlier: Stamp[]) => Stamp[],
  ): Promise<{ earlier: HistoryEntry[]; isOnDisk: boolean }>;
  /** Adds to counters that all processes and targets share, and gives their sums. */
  addUp(series: unknown[], amounts: Counters): Promise<Counters>;
};

function save(sql: Database, series: string, { id, time, isExact, totals }: HistoryEntry): void {
  const row = [series, id, time, time + KEPT_MS, Number(isExact), JSON.stringify(totals)];
  sql.run("INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?)", row);
  sql.run(
    `DELETE FROM history WHERE expires <= ?1 OR rowid IN (SELECT rowid FROM (
      SELECT rowid, row_number() OVER (PARTITION BY time / ${HOUR_MS} ORDER BY is_exact DESC, time) AS place
      FROM history WHERE series = ?2 AND time < ?1 - ${ALL_KEPT_MS}) WHERE place > 1)`,
    [Date.now(), series],
  );
}

function readChosen(sql: Database, series: string, ownId: string, choose: (all: Stamp[]) => Stamp[]): HistoryEntry[] {
  const list = sql.query<{ id: string; time: number; is_exact: number }, [string, string]>(
    "SELECT id, time, is_exact FROM history WHERE series = ? AND id <> ? ORDER BY time",
  );
  const read = sql.query<{ totals: string }, [string, string]>(
    "SELECT totals FROM history WHERE series = ? AND id = ?",
  );
  const all = list.all(series, ownId).map(({ id, time, is_exact: exact }) => ({ id, time, isExact: exact === 1 }));
  return choose(all).map((stamp) => ({ ...stamp, totals: JSON.parse(read.get(series, stamp.id)?.totals ?? "null") }));
}

function addTo(sql: Database, series: string, amounts: Counters): Counters {
  const [earlier] = readChosen(sql, series, "", (all) => all);
  const sums: Counters = Object.assign({}, earlier?.totals);
  for (const [name, amount] of Object.entries(amounts)) sums[name] = Math.max(0, (sums[name] ?? 0) + amount);
  save(sql, series, { id: "sum", time: Date.now(), isExact: true, totals: sums });
  return sums;
}

/** A pattern that the caller typed may hold a secret, so only a digest names a series. */
function nameOf(parts: unknown[]): string {
  return Bun.SHA256.hash(JSON.stringify(parts), "base64url");
}

async function openInMemory(): Promise<Database> {
  const sql = new (await import("bun:sqlite")).Database(":memory:");
  sql.run(HISTORY_TABLE);
  return sql;
}

export function createHistory(state: State, target = ""): History {
  let inMemory: Promise<Database> | undefined;
  async function write<T>(work: (sql: Database) => T): Promise<{ result: T; isOnDisk: boolean }> {
    const saved = await state.write(({ sql }) => ({ result: work(sql), isOnDisk: true })).catch(unlessUnavailable);
    if (saved) return saved;
    inMemory ??= openInMemory();
    return { result: work(await inMemory), isOnDisk: false };
  }
  return {
    async record(parts, entry, choose) {
      const series = nameOf([target, ...parts]);
      const { result: earlier, isOnDisk } = await write((sql) => {
        save(sql, series, entry);
        return readChosen(sql, series, entry.id, choose);
      });
      return { earlier, isOnDisk };
    },
    addUp: async (parts, amounts) => (await write((sql) => addTo(sql, nameOf(parts), amounts))).result,
  };
}
