import { ask, type PgCall } from "../dialect.ts";
import { sql } from "../fixed-sql.ts";
import type { RowChange } from "../guard/change.ts";

/** Follows foreign keys and child tables to any depth. A partition is not listed, since its table stands for it. */
const REACHED = sql`
  WITH RECURSIVE reached(rel, action, columns, cascades, via) AS (
    SELECT c.oid, action, columns, cascades, ''
    FROM json_to_recordset($1) given(schema name, name name, action text, columns name[], cascades bool)
    JOIN pg_namespace n ON nspname = schema JOIN pg_class c ON relname = name AND relnamespace = n.oid
    UNION
    SELECT next.rel, next.action, next.columns, r.cascades, next.via FROM reached r, LATERAL (
      SELECT inhrelid, r.action, r.columns, CASE WHEN relispartition THEN '' ELSE 'inheritance, unless ONLY' END
      FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
      WHERE inhparent = r.rel AND (relispartition OR r.action <> 'INSERT')
      UNION ALL
      SELECT conrelid, CASE WHEN rule IN ('n', 'd') THEN 'UPDATE' ELSE r.action END,
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)),
        CASE WHEN r.action = 'TRUNCATE' THEN 'CASCADE' ELSE 'ON ' || r.action ||
          CASE rule WHEN 'c' THEN ' CASCADE' WHEN 'n' THEN ' SET NULL' ELSE ' SET DEFAULT' END END
      FROM pg_constraint, LATERAL (SELECT CASE
        WHEN r.action = 'DELETE' THEN confdeltype::text
        WHEN r.action = 'TRUNCATE' AND r.cascades THEN 'c'
        WHEN r.action = 'UPDATE' AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = confrelid
          AND attnum = ANY (confkey) AND (r.columns IS NULL OR attname = ANY (r.columns) OR attgenerated <> ''))
          THEN confupdtype::text END AS rule) chosen
      WHERE contype = 'f' AND confrelid = r.rel AND rule IN ('c', 'n', 'd')
        AND NOT EXISTS (SELECT FROM pg_constraint whole
          WHERE whole.oid = pg_constraint.conparentid AND whole.conrelid <> pg_constraint.conrelid)
    ) next(rel, action, columns, via))
  SELECT DISTINCT nspname || '.' || relname AS "table", action, via,
    EXISTS (SELECT FROM pg_trigger WHERE tgrelid = rel AND NOT tgisinternal AND tgparentid = 0 AND tgenabled <> 'D'
      AND tgtype & CASE action WHEN 'INSERT' THEN 4 WHEN 'DELETE' THEN 8 WHEN 'UPDATE' THEN 16 ELSE 32 END <> 0)
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = rel AND ev_type <> '1') AS runs_code
  FROM reached JOIN pg_class c ON c.oid = rel JOIN pg_namespace n ON n.oid = relnamespace ORDER BY 1, 2, 3`;

/** `via` is empty for a table that the statement itself names. */
type Reached = { table: string; action: string; via: string; runs_code: boolean };

export async function findReached(call: PgCall, changes: RowChange[]): Promise<Reached[]> {
  if (changes.length === 0) return [];
  return ask<Reached>(call, REACHED, [JSON.stringify(changes.map(({ table, ...rest }) => ({ ...table, ...rest })))]);
}
