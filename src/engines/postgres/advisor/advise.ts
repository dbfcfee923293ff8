import { asFailure } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { cutText } from "../../../core/truncate.ts";
import { ask, type PgCall, plan } from "../dialect.ts";
import { sql } from "../fixed.ts";
import { plannable, withNarrowRanges, withTextParameter, withTypicalValues } from "../normalised.ts";
import { rowsInto } from "../preview/estimate.ts";
import { withShortQuery } from "../statistics.ts";
import { candidatesOf, type PlanNode } from "./candidates.ts";
import { chooseIndexes, createPlanner, isWorthIt, type Query, weighted } from "./search.ts";

/** A statement with the time that it has taken, or one given by hand, which may only be a SELECT. */
export type WorkloadQuery = { query: string; total_ms?: number; mean_rows?: number };

const TEXT_BYTES = 160;
const REQUIRE_HYPOPG = sql`SELECT @hypopg.hypopg_reset()`;
const NEXT =
  "Nothing was created. Costs and sizes are estimates. CREATE INDEX blocks writes to its table while it runs, so " +
  "for a busy table give the user the statement with CONCURRENTLY.";

/** A parameter that Postgres finds no type for, as in concat($1), is taken as text. */
async function planOf(
  call: PgCall,
  text: string,
  changes: boolean,
  tries = 20,
): Promise<{ text: string; top: PlanNode }> {
  try {
    const { plans } = await plan(call, { queries: [text], form: "verbose", changes });
    return { text, top: JSON.parse(plans[0] as string)[0].Plan };
  } catch (error) {
    const { fields, message } = asFailure(error);
    const untyped = fields?.sqlstate === "42P18" && /\$(\d+)/.exec(message)?.[1];
    if (!untyped || tries === 0) throw error;
    return planOf(call, withTextParameter(text, untyped), changes, tries - 1);
  }
}

async function study(call: PgCall, { query, total_ms, mean_rows }: WorkloadQuery): Promise<Query> {
  const isRecorded = total_ms !== undefined;
  const generic = await planOf(call, withTypicalValues(plannable(query)), isRecorded);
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
  const queries: Query[] = [];
  const shown: Reply[] = [];
  const skipped: Reply[] = [];
  for (const statement of statements) {
    const short = withShortQuery(statement, TEXT_BYTES);
    try {
      queries.push(await study(call, statement));
      shown.push(short);
    } catch (error) {
      const { code, message } = asFailure(error);
      const isGiven = statement.total_ms === undefined;
      if (call.signal.aborted || code === "unavailable" || (isGiven && code !== "server_error")) throw error;
      if (isGiven && statements.length === 1) throw error;
      skipped.push({ ...short, reason: cutText(call.redact(message), 200) });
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
      helps_queries: without.flatMap((cost, at) => (isWorthIt(cost, after[at] as number) ? [at] : [])),
    });
  }
  return {
    recommendations: recommendations.sort((a, b) => b.saving_percent - a.saving_percent),
    queries: shown.map((each, at) => ({ ...each, cost_before: queries[at]?.cost, cost_after: after[at] })),
    skipped,
    finished,
    next: indexes.length > 0 ? NEXT : "No btree index within the size limit would cut a query's cost by a tenth.",
  };
}
