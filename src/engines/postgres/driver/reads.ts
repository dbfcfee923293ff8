import { Failure } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import type { PlanRequest, Plans } from "../dialect.ts";
import { type Fixed, OWN_MARK } from "../fixed.ts";
import type { ParsedRead } from "../guard/read.ts";
import { missingExtension } from "./errors.ts";
import { checkNames } from "./function-names.ts";
import { fetchRows, proveSingle } from "./rows.ts";
import type { Transaction } from "./transaction.ts";

const OPTIONS = { text: "COSTS", analyze: "ANALYZE, BUFFERS", verbose: "VERBOSE, FORMAT JSON" };
const MAX_PLAN_BYTES = 8_000_000;
const HAS_GENERIC_PLAN = 160_000;
const EXTENSION_MARK = /@(\w+)\./;
const EXTENSION_SCHEMA = `SELECT extnamespace::regnamespace::text AS schema FROM pg_extension
  WHERE extname = $1 AND has_schema_privilege(extnamespace, 'USAGE') ${OWN_MARK}`;

export async function runFixed({ client }: Transaction, { text }: Fixed, values: unknown[]): Promise<Reply[]> {
  const [mark, extension] = EXTENSION_MARK.exec(text) ?? [];
  let resolved = text;
  if (mark && extension) {
    const [found] = (await client.query(EXTENSION_SCHEMA, [extension])).rows;
    if (!found) throw missingExtension(extension);
    resolved = text.replaceAll(mark, () => `${found.schema}.`);
  }
  return (await client.query(`${resolved} ${OWN_MARK}`, values)).rows;
}

async function explain(
  { client, version }: Transaction,
  { sql, parameters }: ParsedRead,
  options: string,
): Promise<string> {
  const send = async (text: string): Promise<string> => {
    const got = await fetchRows(client, text, { maxBytes: MAX_PLAN_BYTES, mask: String, mode: "all" });
    if (!got.finished || got.cutValues.length > 0) throw new Failure("server_error", "The plan is larger than 8 MB.");
    return got.rows.join("\n");
  };
  if (parameters === 0) return send(`EXPLAIN (${options}) ${OWN_MARK} ${sql}`);
  if (version >= HAS_GENERIC_PLAN) {
    // Only the simple protocol takes unbound parameters, so the server first confirms that this is one statement.
    const text = `EXPLAIN (${options}, GENERIC_PLAN) ${OWN_MARK} ${sql}`;
    await proveSingle(client, text);
    const types = { getTypeParser: () => String };
    return (await client.query({ text, rowMode: "array", types })).rows.join("\n");
  }

  await client.query(`DEALLOCATE ALL;SET LOCAL plan_cache_mode = force_generic_plan ${OWN_MARK}`);
  await send(`PREPARE mcp_plan AS ${sql}`);
  const generic = (): Promise<string> =>
    send(`EXPLAIN (${options}) ${OWN_MARK} EXECUTE mcp_plan(${Array(parameters).fill("NULL")})`);
  const pruned = await generic();
  if (!/Subplans Removed"?: [1-9]/.test(pruned)) return pruned;
  // The NULLs pruned every partition from the plan.
  await client.query(`DEALLOCATE ALL;SET LOCAL enable_partition_pruning = off ${OWN_MARK}`);
  await send(`PREPARE mcp_plan AS ${sql}`);
  return generic();
}

/** `checked` holds the request's queries, then its indexes. */
export async function runPlans(tx: Transaction, request: PlanRequest, checked: ParsedRead[]): Promise<Plans> {
  const { client, hypopg } = tx;
  await checkNames(
    client,
    checked.map(({ names }) => names),
  );
  const answer: Plans = { plans: [], indexes: [] };
  if (request.indexes?.length) {
    if (!hypopg) throw missingExtension("hypopg");
    const create = `SELECT indexname AS name, ${hypopg}.hypopg_relation_size(indexrelid) AS bytes
      FROM pg_catalog.unnest($1::pg_catalog.text[]) statement, ${hypopg}.hypopg_create_index(statement) ${OWN_MARK}`;
    answer.indexes = (await client.query(create, [request.indexes])).rows;
  }
  for (const query of checked.slice(0, request.queries.length)) {
    tx.renewDeadline();
    answer.plans.push(await explain(tx, query, OPTIONS[request.form]));
  }
  return answer;
}
