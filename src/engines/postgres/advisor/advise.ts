import { asFailure, Failure } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { cutText } from "../../../core/truncate.ts";
import { ask, canWrite, type PgCall } from "../dialect.ts";
import { sql } from "../fixed-sql.ts";
import { parseOne } from "../guard/tree.ts";
import { type PlanNode, rowsInto, topNodesOf } from "../plan-nodes.ts";
import { plannable, withNarrowRanges, withTypicalValues } from "../recorded/normalised.ts";
import { planRecorded } from "../recorded/plan-recorded.ts";
import { withShortQuery } from "../statistics.ts";
import { candidatesOf } from "./candidates.ts";
import { chooseIndexes, createPlanner, isWorthIt, type PlannedQuery, weighted } from "./search.ts";

/** A statement with the time that it has taken, or one given by hand. */
export type WorkloadQuery = { query: string; total_ms?: number; mean_rows?: number };

const TEXT_BYTES = 160;
const REQUIRE_HYPOPG = sql`SELECT @hypopg.hypopg_reset()`;

function nextStep(call: PgCall): string {
  const how = canWrite(call) ? "send the statement to execute_write_sql" : "give the user the statement";
  return (
    "Nothing was created. Costs and sizes are estimates. CREATE INDEX blocks writes to its table while it runs, so " +
    `for a busy table ${how} with CONCURRENTLY.`
  );
}

async function planOf(call: PgCall, statement: string, changes: boolean): Promise<{ text: string; top: PlanNode }> {
  const { sql: text, plan } = await planRecorded(call, statement, { form: "verbose", changes });
  const [top] = topNodesOf(plan);
  if (!top) throw new Failure("server_error", "A rule turns this statement into nothing.");
  return { text, top };
}

/** A change is taken if it comes from the statistics, or has a condition that an index could serve. */
async function mayBeChange({ query, total_ms }: WorkloadQuery, text: string): Promise<boolean> {
  if (total_ms !== undefined || /\$\d/.test(query)) return true;
  const { type, node } = await parseOne(text);
  return (type === "UpdateStmt" || type === "DeleteStmt") && node.whereClause !== undefined;
}

async function study(call: PgCall, statement: WorkloadQuery): Promise<PlannedQuery> {
  const { query, total_ms, mean_rows } = statement;
  const typical = withTypicalValues(plannable(query));
  const generic = await planOf(call, typical, await mayBeChange(statement, typical));
  // Far fewer rows than the planner expects show that the real ranges are narrow.
  const isNarrow = mean_rows !== undefined && 10 * mean_rows < rowsInto(generic.top);
  const { text, top } = isNarrow
    ? await planOf(call, withNarrowRanges(generic.text), true).catch(() => generic)
    : generic;
  const { tables, found } = await candidatesOf(call, top);
  const cost = top["Total Cost"];
  return { sql: text, tables, cost, weight: (total_ms ?? 1) / (cost || 1), candidates: found };
}

/** Advises btree indexes for the statements, by comparing the planner's costs with and without hypothetical ones. */
export async function advise(call: PgCall, statements: WorkloadQuery[], maxMegabytes: number): Promise<Reply> {
  await ask(call, REQUIRE_HYPOPG);
  const queries: PlannedQuery[] = [];
  const shown: Reply[] = [];
  const skipped: Reply[] = [];
  for (const statement of statements) {
    const short = withShortQuery(call.masks, statement, TEXT_BYTES);
    try {
      queries.push(await study(call, statement));
      shown.push(short);
    } catch (error) {
      const { code, message } = asFailure(error);
      const isGiven = statement.total_ms === undefined;
      if (call.signal.aborted || code === "unavailable" || (isGiven && code !== "server_error")) throw error;
      if (isGiven && statements.length === 1) throw error;
      skipped.push({ ...short, reason: cutText(call.masks.text(call.redact(message)), 200) });
    }
  }

  const planner = createPlanner(call);
  const { indexes, finished } = await chooseIndexes(call, planner, queries, maxMegabytes * 2 ** 20);
  const after = await planner.costs(queries, indexes);
  const recommendations: (Reply & { saving_percent: number })[] = [];
  for (const index of indexes) {
    const others = indexes.filter((other) => other !== index);
    const without = await planner.costs(queries, others);
    const saving = weighted(queries, without) - weighted(queries, after);
    recommendations.push({
      statement: index.statement,
      estimated_bytes: planner.bytes([index]),
      saving_percent: Math.round((1000 * saving) / weighted(queries)) / 10,
      helps_queries: without.flatMap((cost, at) => (isWorthIt(cost, after[at] ?? cost) ? [at] : [])),
    });
  }
  return {
    recommendations: recommendations.sort((a, b) => b.saving_percent - a.saving_percent),
    queries: shown.map((each, at) => ({ ...each, cost_before: queries[at]?.cost, cost_after: after[at] })),
    skipped,
    finished,
    next:
      indexes.length > 0 ? nextStep(call) : "No btree index within the size limit would cut a query's cost by a tenth.",
  };
}
