import { ask, type PgCall } from "../dialect.ts";
import { sql } from "../fixed-sql.ts";
import type { NewColumn } from "../guard/change.ts";
import { REWRITES } from "../guard/dangers.ts";

/** Postgres adds a column without touching the rows, unless each row needs its own default or a domain's check. */
const REWRITING = sql`
  SELECT name, EXISTS (SELECT FROM pg_proc WHERE proname = ANY (calls) AND provolatile = 'v') AS is_volatile,
    EXISTS (SELECT FROM pg_type t WHERE typname = type AND typtype = 'd'
      AND (typnotnull OR EXISTS (SELECT FROM pg_constraint WHERE contypid = t.oid))) AS is_checked
  FROM json_to_recordset($1) given(name name, type name, calls name[])`;

export async function findRewrites(call: PgCall, columns: NewColumn[]): Promise<string[]> {
  if (columns.length === 0) return [];
  type Row = { name: string; is_volatile: boolean; is_checked: boolean };
  const rows = await ask<Row>(call, REWRITING, [JSON.stringify(columns)]);
  return rows.flatMap(({ name, is_volatile, is_checked }) => {
    if (is_volatile) return `The default of ${name} is volatile, so adding it ${REWRITES}.`;
    return is_checked ? `The domain of ${name} has constraints, so adding it ${REWRITES}.` : [];
  });
}
