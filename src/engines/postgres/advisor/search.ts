import { asFailure } from "../../../core/failure.ts";
import { sumOf } from "../../../core/totals.ts";
import { type PgCall, plan, planCost } from "../dialect.ts";
import type { Candidate, Index } from "./candidates.ts";

/** `weight` turns the planner's cost into this query's share of the workload. */
export type PlannedQuery = { sql: string; tables: string[]; cost: number; weight: number; candidates: Candidate[] };
type IndexChoice = { indexes: Index[]; finished: boolean };
type Planner = {
  /** Each query's cost if these indexes existed. */
  costs(queries: PlannedQuery[], indexes: Index[]): Promise<number[]>;
  /** The estimated size of indexes that have been planned with. */
  bytes(indexes: Index[]): number;
};

const TIME_LIMIT_MS = 20_000;
/** An index must save some query this share of its cost, and more than a small table costs to scan. */
const LEAST_SHARE = 0.1;
const LEAST_COST = 20;
/** Every index slows writes, so it must also save this share of the workload, or LEAST_SHARE of what is left of it. */
const LEAST_OF_WORKLOAD = 0.01;
/** What each key column must earn, as a share of the cost that remains. */
const COLUMN_PRICE = 0.02;

export function isWorthIt(before: number, after: number): boolean {
  return before - after >= Math.max(LEAST_COST, before * LEAST_SHARE);
}

export function weighted(queries: PlannedQuery[], costs = queries.map(({ cost }) => cost)): number {
  return queries.reduce((sum, { weight }, at) => sum + weight * (costs[at] ?? 0), 0);
}

/** Asks Postgres once for each query and set of indexes on its tables. */
export function createPlanner(call: PgCall): Planner {
  const known = new Map<string, number>();
  const sizes = new Map<string, number>();
  const relevant = (queries: PlannedQuery[], indexes: Index[]): string[] =>
    indexes.filter(({ table }) => queries.some(({ tables }) => tables.includes(table))).map((each) => each.statement);
  return {
    async costs(queries, all) {
      const caseOf = (query: PlannedQuery): string => `${Bun.hash(query.sql)} ${relevant([query], all).sort()}`;
      const open = queries.filter((query) => !known.has(caseOf(query)));
      if (open.length > 0) {
        const indexes = relevant(open, all);
        const planned = await plan(call, { queries: open.map(({ sql }) => sql), indexes, form: "text", changes: true });
        for (const [at, query] of open.entries()) known.set(caseOf(query), planCost(planned.plans[at]));
        for (const [at, index] of indexes.entries()) sizes.set(index, planned.indexes[at]?.bytes ?? 0);
      }
      return queries.map((query) => known.get(caseOf(query)) ?? query.cost);
    },
    bytes: (indexes) => sumOf(indexes, ({ statement }) => sizes.get(statement) ?? 0),
  };
}

/** Drops each index that later ones have made needless. */
async function prune(planner: Planner, queries: PlannedQuery[], indexes: Index[]): Promise<Index[]> {
  const best = await planner.costs(queries, indexes);
  let kept = indexes;
  for (const index of indexes) {
    const others = kept.filter((other) => other !== index);
    const without = await planner.costs(queries, others);
    if (!without.some((cost, at) => isWorthIt(cost, best[at] ?? cost))) kept = others;
  }
  return kept;
}

type IndexTrial = { candidate: Candidate; askedBy: PlannedQuery[]; gain: number };

/**
 * Adds the candidate that saves most, round after round, while one is worth it and fits. Savings mostly shrink as
 * indexes are added, so a round tries again only those whose last saving could still win. When none is left, all get
 * one more try, since an index can also open the way for another.
 */
export async function chooseIndexes(
  call: PgCall,
  planner: Planner,
  queries: PlannedQuery[],
  maxBytes: number,
): Promise<IndexChoice> {
  const deadline = Date.now() + TIME_LIMIT_MS;
  const trials = new Map<string, IndexTrial>();
  for (const query of queries) {
    for (const candidate of query.candidates) {
      const name = candidate.map(({ statement }) => statement).join(";");
      const trial = trials.get(name) ?? { candidate, askedBy: [], gain: Infinity };
      if (!trial.askedBy.includes(query)) trial.askedBy.push(query);
      trials.set(name, trial);
    }
  }
  const whole = weighted(queries);
  let chosen: Index[] = [];
  const added = ({ candidate }: IndexTrial): Index[] =>
    candidate.filter(({ statement }) => !chosen.some((index) => index.statement === statement));

  async function gainOf(trial: IndexTrial, least: number): Promise<number> {
    const extra = added(trial);
    const served = trial.askedBy;
    const before = await planner.costs(served, chosen);
    if (weighted(served, before) < least) return 0;
    const after = await planner.costs(served, [...chosen, ...extra]);
    if (planner.bytes([...chosen, ...extra]) > maxBytes) return 0;
    const price = 1 + COLUMN_PRICE * extra.flatMap(({ keys }) => keys).length;
    return served.reduce((sum, { weight }, at) => {
      const [was, is] = [before[at] ?? 0, after[at] ?? 0];
      return isWorthIt(was, is) ? sum + weight * (was - is * price) : sum;
    }, 0);
  }

  for (let round = 0; ; round++) {
    const remaining = weighted(queries, await planner.costs(queries, chosen));
    const least = Math.min(whole * LEAST_OF_WORKLOAD, remaining * LEAST_SHARE);
    let best: IndexTrial | undefined;
    for (const [name, trial] of [...trials].sort(([, a], [, b]) => b.gain - a.gain || 0)) {
      if (Date.now() > deadline || (best && best.gain >= trial.gain)) break;
      trial.gain = await gainOf(trial, least).catch((error) => {
        // Postgres or the guard has no such index: the type has no order, or the expression is not immutable.
        if (!["server_error", "refused", "invalid_arguments"].includes(asFailure(error).code)) throw error;
        trials.delete(name);
        return 0;
      });
      if (trial.gain > (best?.gain ?? least)) best = trial;
    }
    if (best) chosen = [...chosen, ...added(best)];
    const finished = Date.now() <= deadline;
    if (!best || !finished) return { indexes: await prune(planner, queries, chosen), finished };
    call.progress(round + 1, undefined, "Comparing plans");
  }
}
