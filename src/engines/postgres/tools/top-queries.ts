import * as v from "valibot";
import { asFailure } from "../../../core/failure.ts";
import { replyRoom } from "../../../core/reply-budget.ts";
import { integer, oneOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { jsonBytes } from "../../../core/truncate.ts";
import { hasAdmin, reasonOf, tool } from "../dialect.ts";
import {
  findSource,
  NOT_ALL_VISIBLE,
  type QueryStats,
  statementsSince,
  topGatewayQueries,
  topStatements,
  withShortQuery,
} from "../statistics.ts";

const SHORTEST_CUT = 200;
/** What an entry takes beside its text. */
const ENTRY_BYTES = 220;

/** The length to cut texts at, so that short ones stay whole and one long one cannot push out the rest. */
function longestText(entries: QueryStats[], room: number): number {
  let left = room - entries.length * ENTRY_BYTES;
  const sizes = entries.map(({ query }) => jsonBytes(query)).sort((a, b) => a - b);
  for (const [done, size] of sizes.entries()) {
    const share = left / (sizes.length - done);
    if (size > share) return Math.max(SHORTEST_CUT, Math.floor(share));
    left -= size;
  }
  return Infinity;
}

export const getTopQueries = tool({
  name: "get_top_queries",
  description:
    "List the Postgres statements that cost the most, from pg_stat_statements and from the Multigres gateways. " +
    "Pass a pg_stat_statements text to explain_query or analyze_query_indexes; gateway texts may be cut.",
  input: {
    sort_by: v.optional(
      oneOf(["resources", "total_time", "mean_time"], "resources: those above 5% of all time, blocks or WAL"),
      "resources",
    ),
    limit: v.optional(integer("", 1, 100), 10),
    source: v.optional(oneOf(["both", "pg_stat_statements", "gateway"]), "both"),
    node: v.optional(text("Read one Multigres node directly: cell/name or primary")),
  },
  effect: "read",
  async run({ sort_by, limit, source, node: wanted }, call) {
    const result: Reply = {};
    const lists: Record<string, QueryStats[]> = {};
    const notChecked: { source: string; reason: string }[] = [];
    const isBoth = source === "both" && hasAdmin(call);
    /** With two sources, one that fails leaves the other. */
    const tolerate = (name: string) => (error: unknown) => {
      if (!isBoth || asFailure(error).code === "invalid_arguments") throw error;
      notChecked.push({ source: name, reason: reasonOf(call, error) });
    };

    async function readStatements(): Promise<void> {
      const { node, seesAll, statistics } = await findSource(call, wanted);
      lists.pg_stat_statements = await topStatements(call, sort_by, limit, node?.address);
      result.statistics = { ...statistics, statements_since: await statementsSince(call, node?.address) };
      if (!seesAll) notChecked.push({ source: "pg_stat_statements", reason: NOT_ALL_VISIBLE });
    }
    async function readGateways(): Promise<void> {
      const { queries, errors } = await topGatewayQueries(call, sort_by, limit);
      lists.gateway = queries;
      notChecked.push(...errors.map((reason) => ({ source: "gateway", reason })));
    }
    if (source !== "gateway") await readStatements().catch(tolerate("pg_stat_statements"));
    if (source === "gateway" || isBoth) await readGateways().catch(tolerate("gateway"));

    const longest = longestText(Object.values(lists).flat(), replyRoom(call.settings) - jsonBytes(notChecked));
    for (const [name, list] of Object.entries(lists))
      result[name] = list.map((each) => withShortQuery(call.masks, each, longest));
    return { ...result, not_checked: notChecked };
  },
});
