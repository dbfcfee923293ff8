import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { leading, replyRoom } from "../../../core/reply-budget.ts";
import { handle, oneOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { ask, type PgCall, tool } from "../dialect.ts";
import { SYSTEM_SCHEMAS, sql } from "../fixed-sql.ts";
import { ESTIMATED_ROWS, KIND, readRelation } from "../relation-details.ts";
import { findSchemas } from "../schemas.ts";

const PAGE = 1_000;
const RELATION_KINDS = { table: ["r", "p", "f"], view: ["v", "m"], sequence: ["S"] };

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

async function readObject(call: PgCall, type: string, schema: string, name: string): Promise<Reply | undefined> {
  if (type === "extension") return (await ask(call, EXTENSIONS)).find((extension) => extension.name === name);
  return type === "sequence" ? (await ask(call, SEQUENCE, [schema, name]))[0] : readRelation(call, schema, name);
}

export const getObjectDetails = tool({
  name: "get_object_details",
  description:
    "Show a Postgres table or view (columns, sizes, constraints, indexes, incoming foreign keys, triggers, policies, " +
    "partitions), a sequence or an extension.",
  input: { schema_name: schemaName, object_name: text("Exact name, without quotes"), object_type: objectType },
  effect: "read",
  async run({ schema_name, object_name, object_type }, call) {
    const schema = schema_name ?? (await defaultSchema(call, object_name));
    const found = await readObject(call, object_type, schema, object_name);
    if (!found) throw invalid(`No ${object_type} has that name there. Case matters.`, "Call list_objects.");
    return found;
  },
});
