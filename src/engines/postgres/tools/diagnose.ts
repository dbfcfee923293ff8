import * as v from "valibot";
import { type Finding, type NotChecked, rankFindings } from "../../../core/findings.ts";
import { listOf, oneOf, text } from "../../../core/schema.ts";
import { reasonOf, tool } from "../dialect.ts";
import { replication } from "../health/replication.ts";
import { constraints, indexHealth, sequences } from "../health/schema.ts";
import { activity, locks, waits } from "../health/sessions.ts";
import { bloat, cache, missingIndexes, vacuum } from "../health/tables.ts";
import { log, slowQueries } from "../health/workload.ts";
import { findSource, NOT_ALL_VISIBLE } from "../statistics.ts";

const CHECKS = {
  bloat,
  vacuum,
  locks,
  activity,
  waits,
  slow_queries: slowQueries,
  missing_indexes: missingIndexes,
  cache,
  log,
  index_health: indexHealth,
  sequences,
  replication,
  constraints,
};
type CheckName = keyof typeof CHECKS;
const NAMES = Object.keys(CHECKS).filter((name): name is CheckName => name in CHECKS);
const NEED_MONITOR_ROLE: CheckName[] = ["locks", "activity", "waits", "slow_queries", "replication"];

export const diagnose = tool({
  name: "diagnose",
  description:
    "Check the health of Postgres, and return findings, most severe first, each with evidence and a next step. " +
    "Start here when the database is slow or failing. Naming one or two checks shows more cases of each.",
  input: {
    checks: v.optional(listOf(oneOf(NAMES), "Default: all")),
    node: v.optional(text("Read one Multigres node directly: cell/name or primary")),
  },
  effect: "read",
  async run({ checks = [], node: wanted }, call) {
    const { node, seesAll, statistics } = await findSource(call, wanted);
    const chosen = NAMES.filter((name) => checks.length === 0 || checks.includes(name));
    const context = { call, node: node?.address, examples: chosen.length <= 2 ? 15 : 3 };
    const findings: Finding[] = [];
    const notChecked: NotChecked[] = [];
    // One at a time: a server in trouble may have few connections to spare.
    for (const [done, check] of chosen.entries()) {
      call.progress(done, chosen.length);
      if (!seesAll && NEED_MONITOR_ROLE.includes(check)) notChecked.push({ check, reason: NOT_ALL_VISIBLE });
      for (const probe of CHECKS[check]) {
        try {
          const found = await probe(context);
          if (found) findings.push({ check, ...found });
        } catch (error) {
          if (call.signal.aborted) throw error;
          notChecked.push({ check, reason: reasonOf(call, error) });
        }
      }
    }
    const passed = chosen.filter((name) => ![...findings, ...notChecked].some(({ check }) => check === name));
    return { statistics, findings: rankFindings(findings), not_checked: notChecked, passed };
  },
});
