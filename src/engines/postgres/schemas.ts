import { ask, type PgCall } from "./dialect.ts";
import { sql } from "./fixed-sql.ts";
import type { Named } from "./guard/change.ts";

const PATH = sql`SELECT pg_catalog.to_json(pg_catalog.current_schemas(false)) AS schemas`;

/** For each name, the schemas that have it, in the order of the search. */
const HOMES = sql`
  SELECT to_json(ARRAY(
    SELECT nspname FROM pg_namespace n WHERE nspname = ANY ($3::name[]) AND CASE kind
      WHEN 'relation' THEN EXISTS (SELECT FROM pg_class WHERE relname = name AND relnamespace = n.oid)
      WHEN 'type' THEN EXISTS (SELECT FROM pg_type WHERE typname = name AND typnamespace = n.oid)
      WHEN 'function' THEN EXISTS (SELECT FROM pg_proc WHERE proname = name AND pronamespace = n.oid) END
    ORDER BY array_position($3::name[], nspname))) AS schemas
  FROM unnest($1::name[], $2::text[]) WITH ORDINALITY given(name, kind, at) ORDER BY at`;

/** Gives the function that adds to each of these names the schema that a statement will find it in. */
export async function findSchemas(call: PgCall, names: Named[]): Promise<(name: Named) => Named> {
  const bare = names.filter(({ schema, kind }) => kind && !schema);
  if (bare.length === 0) return (name) => name;
  type Schemas = { schemas: string[] };
  const [own] = await ask<Schemas>(call, PATH, [], { ownPath: true });
  const path = own?.schemas ?? [];
  const values = [bare.map(({ name }) => name), bare.map(({ kind }) => kind), ["pg_catalog", ...path]];
  const homes = await ask<Schemas>(call, HOMES, values);
  const found = new Map(bare.map((name, at) => [name, homes[at]?.schemas ?? []]));
  return (name) => {
    const schemas = found.get(name);
    // Among functions of one name, the arguments decide.
    if (!schemas || (name.kind === "function" && schemas.length > 1)) return name;
    return { ...name, schema: name.kind === "new" ? path[0] : schemas[0] };
  };
}
