import * as v from "valibot";
import { integer } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import {
  type AskAdmin,
  adminOf,
  byShard,
  idName,
  listNodes,
  type Message,
  milliseconds,
  nodeStatus,
  type Pooler,
  shardName,
  shardTerm,
  word,
} from "../cluster/topology.ts";
import { ask, reasonOf, tool } from "../dialect.ts";
import { sql } from "../fixed.ts";

const USER = sql`SELECT rolname AS name, rolsuper AS superuser FROM pg_roles WHERE rolname = current_user`;
const PRIMARY_CHANGES = sql`
  SELECT coordinator_term AS term, leader_id AS leader, reason, created_at AS at FROM multigres.rule_history
  WHERE event_type = 'promotion' ORDER BY coordinator_term DESC, leader_subterm DESC LIMIT $1`;

function position(lsn: string): bigint {
  const [high, low] = lsn.split("/");
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}

function describeNode({ name, record }: Pooler, { status = {}, error }: Message, primaryLsn?: string): Reply {
  const listed = {
    node: name,
    serving: word(record.servingStatus, "", "serving"),
    lifecycle: word(record.lifecycleStatus?.status, "LIFECYCLE_"),
  };
  if (error) return { ...listed, error };
  const { lastReplayLsn, lag, walReceiverStatus, isWalReplayPaused } = status.replicationStatus ?? {};
  return {
    ...listed,
    postgres: status.postgresRunning ? word(status.postgresStatus, "POSTGRES_STATUS_") : "not running",
    ready: status.postgresReady === true,
    lsn: status.primaryStatus?.lsn ?? lastReplayLsn ?? status.walPosition,
    lag_bytes: primaryLsn && lastReplayLsn && Math.max(0, Number(position(primaryLsn) - position(lastReplayLsn))),
    lag_ms: lag && milliseconds(lag),
    wal_receiver: walReceiverStatus,
    replay_paused: isWalReplayPaused,
  };
}

async function describeShard(admin: AskAdmin, nodes: Pooler[]): Promise<Reply> {
  const statuses = await Promise.all(nodes.map((node) => nodeStatus(admin, node)));
  const primaryAt = nodes.findIndex((node) => node.isPrimary);
  const primaryLsn = statuses[primaryAt]?.status?.primaryStatus?.lsn;
  const described = nodes.map((node, at) => describeNode(node, statuses[at] as Message, primaryLsn));
  return {
    shard: shardName((nodes[0] as Pooler).shard),
    term: shardTerm(statuses),
    primary: described[primaryAt] ?? null,
    replicas: described.filter((_, at) => at !== primaryAt),
  };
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
    const members = async (operation: string, field: string): Promise<Reply[]> =>
      (((await admin(operation))[field] ?? []) as Message[]).map(({ id, hostname }) => ({
        name: idName(id),
        hostname,
      }));
    const parts: Record<string, Promise<unknown>> = {
      cells: admin("GetCellNames").then(({ names = [] }) => names),
      databases: admin("GetDatabaseNames").then(({ names = [] }) => names),
      shards: Promise.all(byShard(nodes).map((shard) => describeShard(admin, shard))),
      gateways: members("GetGateways", "gateways"),
      orchestrators: members("GetOrchs", "orchs"),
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
