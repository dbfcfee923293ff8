import * as v from "valibot";
import { integer } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import type { AskAdmin, ClusterMember } from "../cluster/messages.ts";
import { describeNodes, lastDecision, readStates } from "../cluster/node-states.ts";
import { adminOf, byShard, idName, listNodes, type ShardNodes, shardName } from "../cluster/topology.ts";
import { ask, reasonOf, tool } from "../dialect.ts";
import { sql } from "../fixed-sql.ts";

const USER = sql`SELECT rolname AS name, rolsuper AS superuser FROM pg_roles WHERE rolname = current_user`;
const PRIMARY_CHANGES = sql`
  SELECT coordinator_term AS term, leader_id AS leader, reason, created_at AS at FROM multigres.rule_history
  WHERE event_type = 'promotion' ORDER BY coordinator_term DESC, leader_subterm DESC LIMIT $1`;

async function describeShard(admin: AskAdmin, nodes: ShardNodes): Promise<Reply> {
  const states = await readStates(admin, nodes);
  const term = lastDecision(states)?.ruleNumber.coordinatorTerm ?? 0;
  return { shard: shardName(nodes[0].shard), term, ...describeNodes(states) };
}

function describeMember({ id, hostname }: ClusterMember): Reply {
  return { name: idName(id), hostname };
}

export const clusterStatus = tool({
  name: "cluster_status",
  description:
    "Show a Multigres cluster: cells, databases, each shard's primary and replicas with their lag, gateways, " +
    "orchestrators, recent changes of primary, and whether the connected user is a superuser.",
  input: { history_limit: v.optional(integer("Changes of primary to show", 0, 100), 5) },
  effect: "read",
  async run({ history_limit }, call) {
    const admin = adminOf(call);
    const nodes = await listNodes(admin);
    const parts: Record<string, Promise<unknown>> = {
      cells: admin("GetCellNames").then(({ names }) => names),
      databases: admin("GetDatabaseNames").then(({ names }) => names),
      shards: Promise.all(byShard(nodes).map((shard) => describeShard(admin, shard))),
      gateways: admin("GetGateways").then(({ gateways }) => gateways.map(describeMember)),
      orchestrators: admin("GetOrchs").then(({ orchs }) => orchs.map(describeMember)),
      primary_changes: ask(call, PRIMARY_CHANGES, [history_limit]),
      user: ask(call, USER).then(([user]) => user),
    };
    // This tool is wanted most when a part of the cluster is down.
    const notChecked: Reply[] = [];
    const settled = Object.entries(parts).map(async ([part, pending]) => [
      part,
      await pending.catch((error) => void notChecked.push({ part, reason: reasonOf(call, error) })),
    ]);
    return { ...Object.fromEntries(await Promise.all(settled)), not_checked: notChecked };
  },
});
