import * as v from "valibot";
import { integer, listOf, text } from "../../../core/schema.ts";
import { advise, type WorkloadQuery } from "../advisor/advise.ts";
import { ask, tool } from "../dialect.ts";
import { sql } from "../fixed-sql.ts";
import { findSource, NOT_ALL_VISIBLE, STATEMENTS, statementsSince } from "../statistics.ts";

/** A statement that was prepared in SQL is counted under the text of its PREPARE. */
const WORKLOAD = sql`
  SELECT body AS query, sum(calls) AS calls, round(sum(total_exec_time)::numeric, 1) AS total_ms,
    round(sum(rows) / sum(calls)) AS mean_rows
  FROM ${STATEMENTS},
    regexp_replace(query, '^\s*prepare\s+\S+(\s*\(.*\))?\s+as\s+(?=select|with|update|delete)', '', 'i') AS body
  WHERE calls >= 5 AND mean_exec_time >= 1 AND length(query) <= 100000
    AND body ~* '^([\s(]|--[^\n]*\n|/\*([^*]|\*+[^*/])*\*+/)*(select|with|update|delete|merge|insert\M.*\mselect)\M'
  GROUP BY 1 ORDER BY 3 DESC LIMIT 40`;

const maxIndexSize = v.optional(integer("Room for all new indexes together", 1), 10_000);

export const analyzeWorkloadIndexes = tool({
  name: "analyze_workload_indexes",
  description:
    "Advise Postgres indexes, as CREATE INDEX statements, for the costliest statements in pg_stat_statements. " +
    "It compares plans with hypothetical indexes, and creates nothing.",
  input: { max_index_size_mb: maxIndexSize },
  effect: "read",
  async run({ max_index_size_mb }, call) {
    const { statistics, seesAll } = await findSource(call);
    const workload = await ask<WorkloadQuery>(call, WORKLOAD);
    const advice = await advise(call, workload, max_index_size_mb);
    if (workload.length === 0) {
      advice.next = "No query has run 5 times at 1 ms or more. Give the queries to analyze_query_indexes.";
    }
    return {
      statistics: { ...statistics, statements_since: await statementsSince(call) },
      ...advice,
      warning: seesAll ? undefined : NOT_ALL_VISIBLE,
    };
  },
});

export const analyzeQueryIndexes = tool({
  name: "analyze_query_indexes",
  description:
    "Advise Postgres indexes, as CREATE INDEX statements, for the given SELECT, UPDATE or DELETE statements. It compares plans with " +
    "hypothetical indexes, runs none of them, and creates nothing.",
  input: {
    queries: v.pipe(listOf(text(), "Real values give better advice than $n", 1), v.maxLength(10)),
    max_index_size_mb: maxIndexSize,
  },
  effect: "read",
  run: ({ queries, max_index_size_mb }, call) =>
    advise(
      call,
      queries.map((query) => ({ query })),
      max_index_size_mb,
    ),
});
