import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { leading, replyRoom } from "../../../core/reply-budget.ts";
import { handle, oneOf, text } from "../../../core/schema.ts";
import { ask, type PgCall, tool } from "../dialect.ts";
import { SYSTEM_SCHEMAS, sql } from "../fixed.ts";
import { findSchemas } from "../schemas.ts";

const PAGE = 1_000;
const RELATION_KINDS = { table: ["r", "p", "f"], view: ["v", "m"], sequence: ["S"] };

const KIND = sql`CASE c.relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned table' WHEN 'f' THEN 'foreign table'
  WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'sequence' END`;
const ESTIMATED_ROWS = sql`CASE WHEN c.reltuples >= 0 AND c.relkind IN ('r', 'p', 'm') THEN c.reltuples::int8 END`;

const SCHEMAS = sql`
  SELECT current_setting('server_version') AS version, (
    SELECT json_agg(s) FROM (
      SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, nspname ~ ${SYSTEM_SCHEMAS} AS internal
      FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)' ORDER BY 3, 1) s) AS schemas`;
const SCHEMA = sql`SELECT FROM pg_namespace WHERE nspname = $1`;

const RELATIONS = sql`
  SELECT c.relname AS name, ${KIND} AS type, ${ESTIMATED_ROWS} AS estimated_rows
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = $1 AND c.relkind::text = ANY ($2) AND c.relname > $3::name ORDER BY c.relname LIMIT $4`;

const EXTENSIONS = sql`
  SELECT extname AS name, extversion AS version, extnamespace::regnamespace AS schema,
    obj_description(oid, 'pg_extension') AS comment
  FROM pg_extension ORDER BY 1`;

const RELATION = sql`
  SELECT json_strip_nulls(json_build_object(
    'schema', n.nspname, 'name', c.relname, 'type', ${KIND}, 'comment', obj_description(c.oid, 'pg_class'),
    'estimated_rows', ${ESTIMATED_ROWS}, 'row_security', nullif(c.relrowsecurity, false),
    'partition_key', CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END,
    'partition_of', nullif(pg_partition_root(c.oid), c.oid::regclass),
    'definition', CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END,
    'columns', (
      SELECT json_agg(json_build_object(
        'name', attname, 'type', format_type(atttypid, atttypmod), 'nullable', NOT attnotnull,
        CASE attgenerated WHEN '' THEN 'default' ELSE 'generated' END, pg_get_expr(adbin, adrelid),
        'identity', CASE attidentity WHEN 'a' THEN 'always' WHEN 'd' THEN 'by default' END,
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
      FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = c.oid)
  )) AS details
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p', 'f', 'v', 'm')`;

const SEQUENCE = sql`
  SELECT schemaname AS schema, sequencename AS name, data_type, start_value, min_value, max_value, increment_by, cycle,
    last_value
  FROM pg_sequences WHERE schemaname = $1 AND sequencename = $2`;

const schemaName = v.optional(text("Exact name, without quotes. Default: by the search path"));
const objectType = v.optional(oneOf(["table", "view", "sequence", "extension"]), "table");

/** The schema in which SQL finds this name. With no name, it is the first of the search path. */
async function defaultSchema(call: PgCall, name = ""): Promise<string> {
  const bare = { name, kind: name ? ("relation" as const) : ("new" as const) };
  return (await findSchemas(call, [bare]))(bare).schema ?? "public";
}

export const listSchemas = tool({
  name: "list_schemas",
  description: "List the schemas of the Postgres database. Those marked internal belong to Postgres or Multigres.",
  input: {},
  effect: "read",
  run: async (_, call) => ({ ...(await ask(call, SCHEMAS))[0] }),
});

export const listObjects = tool({
  name: "list_objects",
  description: "List the tables, views or sequences of a Postgres schema, or the database's extensions.",
  input: { schema_name: schemaName, object_type: objectType, cursor: handle("next_cursor of the last page") },
  effect: "read",
  async run({ schema_name, object_type, cursor = "" }, call) {
    if (object_type === "extension") return { objects: await ask(call, EXTENSIONS), finished: true };
    const schema = schema_name ?? (await defaultSchema(call));
    const found = await ask(call, RELATIONS, [schema, RELATION_KINDS[object_type], cursor, PAGE + 1]);
    if (found.length === 0 && (await ask(call, SCHEMA, [schema])).length === 0) {
      throw invalid("No schema has that name.", "Call list_schemas.");
    }
    const objects = leading(found.slice(0, PAGE), replyRoom(call.settings));
    const finished = objects.length === found.length;
    return { schema, objects, next_cursor: finished ? undefined : objects.at(-1)?.name, finished };
  },
});

export const getObjectDetails = tool({
  name: "get_object_details",
  description: "Show the columns, constraints and indexes of a Postgres table or view, or a sequence or extension.",
  input: { schema_name: schemaName, object_name: text("Exact name, without quotes"), object_type: objectType },
  effect: "read",
  async run({ schema_name, object_name, object_type }, call) {
    const schema = schema_name ?? (await defaultSchema(call, object_name));
    const [found] =
      object_type === "extension"
        ? (await ask(call, EXTENSIONS)).filter(({ name }) => name === object_name)
        : await ask(call, object_type === "sequence" ? SEQUENCE : RELATION, [schema, object_name]);
    if (!found) throw invalid(`No ${object_type} has that name there. Case matters.`, "Call list_objects.");
    return { ...(found.details ?? found) };
  },
});
