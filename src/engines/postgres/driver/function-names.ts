import type { ClientBase } from "pg";
import { refused } from "../../../core/failure.ts";
import { NOT_PURE, READ_FUNCTIONS } from "../guard/functions.ts";
import type { FunctionNames } from "../guard/read.ts";
import { ownQuery } from "../own-statements.ts";

type FunctionRow = { oid: number; name: string; schema: number; arguments: number; defaults: number };
type FunctionDetails = { name: string; visible: boolean; of_extension: boolean; takes_row: boolean };

const PG_CATALOG = 11;

/** It runs before most statements, so it is a bare index lookup. Operators are spelt out: the path is the caller's. */
const BY_NAME =
  ownQuery(`SELECT oid, proname AS name, pronamespace AS schema, pronargs AS arguments, pronargdefaults AS defaults
  FROM pg_catalog.pg_proc WHERE proname OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.name[])`);

const DETAILS = ownQuery(`SELECT p.proname AS name,
    n.nspname OPERATOR(pg_catalog.=) ANY (pg_catalog.current_schemas(true)) AS visible,
    EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE d.classid OPERATOR(pg_catalog.=) p.tableoid
      AND d.objid OPERATOR(pg_catalog.=) p.oid AND d.deptype OPERATOR(pg_catalog.=) 'e') AS of_extension,
    p.provariadic OPERATOR(pg_catalog.<>) 0::pg_catalog.oid
      OR t.typtype OPERATOR(pg_catalog.=) ANY ('{c,d,p}'::pg_catalog."char"[]) AS takes_row
  FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid OPERATOR(pg_catalog.=) p.pronamespace
  LEFT JOIN pg_catalog.pg_type t ON t.oid OPERATOR(pg_catalog.=) p.proargtypes[0]
  WHERE p.oid OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.oid[])`);

/**
 * Refuses a statement in which a name could reach a function that is not allowed: an overload outside pg_catalog, or
 * a call written as a field. An extension's overloads, such as citext's max, count as the functions they extend.
 */
export async function checkNames(client: ClientBase, all: FunctionNames[]): Promise<void> {
  const calls = new Set(all.flatMap((names) => names.calls));
  const fields = new Set(all.flatMap((names) => names.fields));
  if (calls.size + fields.size === 0) return;
  const { rows } = await client.query<FunctionRow>(BY_NAME, [[...calls, ...fields]]);
  const takesOne = (found: FunctionRow): boolean => found.arguments >= 1 && found.arguments - found.defaults <= 1;
  const suspects = rows.filter(
    (found) =>
      !(found.schema === PG_CATALOG && (READ_FUNCTIONS.has(found.name) || calls.has(found.name))) &&
      (calls.has(found.name) || takesOne(found)),
  );
  if (suspects.length === 0) return;

  const details = await client.query<FunctionDetails>(DETAILS, [suspects.map(({ oid }) => oid)]);
  for (const { name, visible, of_extension, takes_row } of details.rows) {
    if (!visible || (of_extension && READ_FUNCTIONS.has(name))) continue;
    if (calls.has(name)) {
      throw refused(`A function named ${name} also exists outside pg_catalog.`, "Write pg_catalog. before the name.");
    }
    if (takes_row || all.some((names) => names.ofValues)) {
      throw refused(
        `Postgres could read .${name} as a call of the function ${name}, which a read may not call.`,
        "If it is a column, write it without its table's name.",
      );
    }
  }
}

/** Built-ins only, since an extension can add to pg_catalog. A type's name can be called too, as in tsquery('a'). */
const PURE = ownQuery(`SELECT name FROM (
    SELECT proname, provolatile <> 'v' AND oid < 16384 FROM pg_proc WHERE pronamespace = ${PG_CATALOG}
    UNION ALL SELECT typname, oid < 16384 FROM pg_type WHERE typnamespace = ${PG_CATALOG} AND typrelid = 0
  ) callable(name, is_pure) GROUP BY 1 HAVING bool_and(is_pure)`);

/** The built-in functions that this server itself marks as changing nothing. */
export async function listPureFunctions({ client }: { client: ClientBase }): Promise<Set<string>> {
  const { rows } = await client.query<{ name: string }>(PURE);
  return new Set(rows.map(({ name }) => name).filter((name) => !NOT_PURE.test(name)));
}
