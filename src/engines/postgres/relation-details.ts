import { mapStrings } from "../../core/map-strings.ts";
import type { Reply } from "../../core/tool.ts";
import { ask, type PgCall, reasonOf } from "./dialect.ts";
import { sql } from "./fixed-sql.ts";
import { maskLiterals, maskSql } from "./masks/sql-text.ts";

export const KIND = sql`CASE c.relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned table' WHEN 'f' THEN 'foreign table'
  WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'sequence' END`;
export const ESTIMATED_ROWS = sql`CASE WHEN c.reltuples >= 0 AND c.relkind IN ('r', 'p', 'm') THEN c.reltuples::int8 END`;

/** Also through arrays and domains. */
const ENUM_VALUES = sql`(
  WITH RECURSIVE types(type) AS (
    SELECT atttypid UNION SELECT greatest(typelem, typbasetype) FROM pg_type JOIN types ON oid = type)
  SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum JOIN types ON enumtypid = type)`;

const PARTITIONS = sql`
  SELECT part.oid::regclass AS name, pg_get_expr(part.relpartbound, part.oid) AS bound,
    CASE WHEN part.reltuples >= 0 THEN part.reltuples::int8 END AS estimated_rows
  FROM pg_inherits JOIN pg_class part ON part.oid = inhrelid
  WHERE inhparent = c.oid AND part.relispartition ORDER BY part.relname LIMIT 100`;

const RELATION = sql`
  SELECT json_strip_nulls(json_build_object(
    'schema', n.nspname, 'name', c.relname, 'type', ${KIND}, 'comment', obj_description(c.oid, 'pg_class'),
    'estimated_rows', ${ESTIMATED_ROWS}, 'row_security', nullif(c.relrowsecurity, false),
    'partition_key', CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END,
    'partition_of', nullif(pg_partition_root(c.oid), c.oid::regclass),
    'partition_bound', pg_get_expr(c.relpartbound, c.oid),
    'definition', CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END,
    'columns', (
      SELECT json_agg(json_build_object(
        'name', attname, 'type', format_type(atttypid, atttypmod), 'nullable', NOT attnotnull,
        CASE attgenerated WHEN '' THEN 'default' ELSE 'generated' END, pg_get_expr(adbin, adrelid),
        'identity', CASE attidentity WHEN 'a' THEN 'always' WHEN 'd' THEN 'by default' END,
        'enum_values', ${ENUM_VALUES},
        'comment', col_description(c.oid, attnum)) ORDER BY attnum)
      FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'constraints', (
      SELECT coalesce(json_agg(json_build_object('name', conname, 'definition', pg_get_constraintdef(k.oid, true))
        ORDER BY conname), '[]')
      FROM pg_constraint k WHERE conrelid = c.oid AND contype <> 'n'),
    'indexes', (
      SELECT coalesce(json_agg(json_build_object('name', i.relname, 'definition', pg_get_indexdef(indexrelid),
        'invalid', nullif(NOT indisvalid, false)) ORDER BY i.relname), '[]')
      FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = c.oid),
    'referenced_by', (
      SELECT json_agg(json_build_object('table', conrelid::regclass, 'name', conname,
        'definition', pg_get_constraintdef(k.oid, true)) ORDER BY conrelid::regclass::text, conname)
      FROM pg_constraint k WHERE contype = 'f' AND confrelid = c.oid AND NOT EXISTS (
        SELECT FROM pg_constraint whole WHERE whole.oid = k.conparentid AND whole.conrelid <> k.conrelid)),
    'triggers', (
      SELECT json_agg(json_build_object('name', tgname, 'definition', pg_get_triggerdef(t.oid, true),
        'disabled', nullif(tgenabled = 'D', false)) ORDER BY tgname)
      FROM pg_trigger t WHERE tgrelid = c.oid AND NOT tgisinternal),
    'policies', (
      SELECT json_agg(json_build_object('name', policyname, 'command', cmd, 'roles', roles, 'using', qual,
        'with_check', with_check, 'restrictive', nullif(permissive <> 'PERMISSIVE', false)) ORDER BY policyname)
      FROM pg_policies WHERE (schemaname, tablename) = (n.nspname, c.relname)),
    'partition_count', CASE WHEN c.relkind = 'p' THEN (SELECT count(*) FROM pg_inherits WHERE inhparent = c.oid) END,
    'partitions', (SELECT json_agg(p) FROM (${PARTITIONS}) p)
  )) AS details, c.oid, c.relkind IN ('r', 'p', 'm') AS has_size
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p', 'f', 'v', 'm')`;

/** A partitioned table has the size of its partitions. */
const SIZES = sql`
  SELECT sum(pg_total_relation_size(part)) AS total_bytes, sum(pg_table_size(part)) AS table_bytes,
    sum(pg_indexes_size(part)) AS index_bytes,
    (SELECT json_object_agg(relname, coalesce((SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree(i.oid)),
      pg_relation_size(i.oid))) FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = $1::oid) AS indexes
  FROM (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)) parts(part)`;

const SQL_MEMBERS = ["definition", "generated", "using", "with_check"];

type RelationPart = Reply & { name: string };
type RelationDetails = Reply & { columns?: (RelationPart & { default?: string })[]; indexes: RelationPart[] };
type Sizes = Reply & { indexes?: Record<string, number> | null };

/** A table or view, with all that decides how a query or a write on it behaves. */
export async function readRelation(call: PgCall, schema: string, name: string): Promise<Reply | undefined> {
  const [found] = await ask<{ details: RelationDetails; oid: number; has_size: boolean }>(call, RELATION, [
    schema,
    name,
  ]);
  if (!found) return undefined;
  const { masks } = call;
  const details = mapStrings(found.details, (text, member) =>
    SQL_MEMBERS.includes(member) ? maskSql(masks, text) : text,
  );
  // The size functions wait behind a table lock, and the rest is of use without them.
  const unknown = (error: unknown): Sizes[] => [{ no_sizes: reasonOf(call, error) }];
  const [{ indexes, ...sizes } = {}] = found.has_size ? await ask<Sizes>(call, SIZES, [found.oid]).catch(unknown) : [];
  return {
    ...sizes,
    ...details,
    columns: details.columns?.map((column) =>
      column.default ? { ...column, default: maskLiterals(masks, column.default, column.name) } : column,
    ),
    indexes: details.indexes.map((index) => ({ ...index, bytes: indexes?.[index.name] })),
  };
}
