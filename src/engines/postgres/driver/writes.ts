import { Failure } from "../../../core/failure.ts";
import { sumOf } from "../../../core/totals.ts";
import type { Executed, RowCount, TableCount } from "../dialect.ts";
import { OWN_COMMENT, ownQuery } from "../own-statements.ts";
import type { Transaction } from "./transaction.ts";

/** Ends a transaction whose statement changed more rows than it was allowed. */
export class TooManyRows extends Failure {
  constructor(readonly count: RowCount) {
    super(
      "conflict",
      `The statement changed ${count.rows} rows, far more than its preview showed, and was rolled back.`,
    );
  }
}

/** `file` changes when a table is truncated, and `held` is what the statistics say that it held. */
type TableState = TableCount & { id: string; file: string; held: number };

/** A command tag leaves out WITH, cascades and triggers. These counters see them, and no other session's rows. */
const CHANGED_ROWS = ownQuery(`SELECT oid::pg_catalog.regclass::pg_catalog.text AS "table", oid::pg_catalog.text AS id,
    relfilenode::pg_catalog.text AS file,
    greatest(reltuples::pg_catalog.int8, pg_catalog.pg_stat_get_live_tuples(oid)) AS held,
    pg_catalog.pg_stat_get_xact_tuples_inserted(oid) AS inserted,
    pg_catalog.pg_stat_get_xact_tuples_updated(oid) AS updated,
    pg_catalog.pg_stat_get_xact_tuples_deleted(oid) AS deleted
  FROM pg_catalog.pg_class WHERE relkind = 'r' AND oid >= 16384`);

function rowsOf({ inserted, updated, deleted }: TableCount): number {
  return inserted + updated + deleted;
}

/** A pooled backend's counters may still hold the transactions of its last client. */
function countSince(before: TableState[], after: TableState[], tag: string): RowCount {
  const earlier = new Map(before.map((count) => [count.id, count]));
  const files = new Set(after.map(({ id, file }) => `${id} ${file}`));
  // The counters miss a TRUNCATE or DROP in a function or trigger.
  const emptied = before
    .filter(({ id, file }) => !files.has(`${id} ${file}`))
    .map(({ table, held }) => ({ table, inserted: 0, updated: 0, deleted: held }));
  const tables = after
    .map((now) => {
      const added = (kind: "inserted" | "updated" | "deleted"): number =>
        Math.max(0, now[kind] - (earlier.get(now.id)?.[kind] ?? 0));
      return { table: now.table, inserted: added("inserted"), updated: added("updated"), deleted: added("deleted") };
    })
    .concat(emptied)
    .filter((count) => rowsOf(count) > 0)
    .sort((a, b) => rowsOf(b) - rowsOf(a));
  // Foreign tables have no counters, and nor has a server with track_counts off.
  const tagged = Number(/^(?:INSERT \d+|UPDATE|DELETE|MERGE) (\d+)$/.exec(tag)?.[1] ?? 0);
  return { rows: Math.max(tagged, sumOf(tables, rowsOf)), tables };
}

/** Runs a statement and its deferred triggers. Past `maxRows` changed rows it throws, which rolls them back. */
export async function runCounted(
  { client }: Transaction,
  execute: () => Promise<Executed>,
  maxRows: number | undefined,
): Promise<Executed> {
  const changed = async (): Promise<TableState[]> =>
    maxRows === undefined ? [] : (await client.query<TableState>(CHANGED_ROWS)).rows;
  const before = await changed();
  const executed = await execute();
  await client.query(`SET CONSTRAINTS ALL IMMEDIATE ${OWN_COMMENT}`);
  const count = countSince(before, await changed(), executed.tag);
  if (count.rows > (maxRows ?? Infinity)) throw new TooManyRows(count);
  return maxRows === undefined ? executed : { ...executed, changedRows: count.rows };
}
