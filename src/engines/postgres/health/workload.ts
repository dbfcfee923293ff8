import { Failure } from "../../../core/failure.ts";
import type { Severity } from "../../../core/findings.ts";
import { cutText } from "../../../core/truncate.ts";
import type { Masks } from "../../../core/values/masks.ts";
import { LEVEL, readLogTail } from "../cluster/log.ts";
import { adminOf, findNode } from "../cluster/topology.ts";
import { hasAdmin } from "../dialect.ts";
import { type QueryStats, topGatewayQueries, topStatements, withShortQuery } from "../statistics.ts";
import type { HealthProbe } from "./probe.ts";

const SLOW_MS = 100;
const TEXT_BYTES = 400;
const LOG_BYTES = 65_536;

function costliest(masks: Masks, queries: QueryStats[], source: string): Awaited<ReturnType<HealthProbe>> {
  if (queries.length === 0) return undefined;
  return {
    severity: queries.some(({ mean_ms, calls }) => mean_ms >= SLOW_MS && calls > 1) ? "warning" : "info",
    summary: `These statements cost the most, says ${source}. A repeated one is a warning from ${SLOW_MS} ms a call.`,
    evidence: { cases: queries.map((each) => withShortQuery(masks, each, TEXT_BYTES)) },
    next: "Call get_top_queries for their whole texts, then explain_query or analyze_workload_indexes.",
  };
}

export const slowQueries: HealthProbe[] = [
  async ({ call, node, examples }) =>
    costliest(call.masks, await topStatements(call, "resources", examples, node), "pg_stat_statements"),
  async ({ call, examples }) => {
    if (!hasAdmin(call)) return undefined;
    const { queries, errors } = await topGatewayQueries(call, "total_time", examples);
    if (queries.length === 0 && errors[0]) throw new Failure("unavailable", errors[0]);
    return costliest(call.masks, queries, "the gateway");
  },
];

export const log: HealthProbe[] = [
  async ({ call, node, examples }) => {
    // A gateway refuses to read files.
    const direct = node ?? (hasAdmin(call) ? (await findNode(adminOf(call), "primary")).address : undefined);
    const { file, lines } = await readLogTail(call, LOG_BYTES, direct);
    const levelOf = (line: string): string => LEVEL.exec(line)?.[1] ?? "";
    const bad = lines.filter((line) => /^(PANIC|FATAL|ERROR|WARNING)$/.test(levelOf(line)));
    if (bad.length === 0) return undefined;
    const counts = Object.fromEntries([...Map.groupBy(bad, levelOf)].map(([level, some]) => [level, some.length]));
    const severity: Severity = counts.PANIC ? "critical" : counts.FATAL || counts.ERROR ? "warning" : "info";
    const last = bad.slice(-examples).map((line) => cutText(line, TEXT_BYTES));
    return {
      severity,
      summary: "The last 64 KiB of the server's log have errors or warnings.",
      evidence: { file, counts, last },
      next: hasAdmin(call) ? "Call read_node_log for the lines around them." : "Have the user read the log there.",
    };
  },
];
