import { invalid } from "../../../core/failure.ts";
import type { Address, PgCall, Shard } from "../dialect.ts";
import { type AskAdmin, type MemberId, type PoolerRecord, typedAdmin } from "./messages.ts";

/** One Postgres node, as the pooler in front of it reports it. */
export type Pooler = {
  /** `cell/name`. */
  name: string;
  id: { cell: string; name: string };
  shard: Shard;
  /** What this version of multiadmin calls a shard's key. */
  shardField: "shardKey" | "shardRef";
  isPrimary: boolean;
  address: Address;
  record: PoolerRecord;
};
export type ShardNodes = [Pooler, ...Pooler[]];

export function adminOf(call: PgCall): AskAdmin {
  return typedAdmin((operation, request) => call.read({ kind: "admin", operation, request }));
}

export function idName({ cell, name }: MemberId): string {
  return `${cell}/${name}`;
}

export function shardName({ database, tableGroup, shard }: Shard): string {
  return `${database}/${tableGroup}/${shard}`;
}

function newestRuleFirst(a: Pooler, b: Pooler): number {
  const [first, second] = [a.record.routingState.rule, b.record.routingState.rule];
  return second.coordinatorTerm - first.coordinatorTerm || second.leaderSubterm - first.leaderSubterm;
}

export function byShard(nodes: Pooler[]): ShardNodes[] {
  const groups = [...Map.groupBy(nodes, (node) => shardName(node.shard)).values()];
  return groups.filter((group): group is ShardNodes => group.length > 0);
}

export async function listNodes(ask: AskAdmin): Promise<Pooler[]> {
  const { poolers } = await ask("GetPoolers");
  const nodes = poolers.map(
    (record): Pooler => ({
      name: idName(record.id),
      id: { cell: record.id.cell, name: record.id.name },
      shard: record.shardRef ?? record.shardKey ?? { database: "", tableGroup: "", shard: "" },
      shardField: record.shardRef ? "shardRef" : "shardKey",
      isPrimary: false,
      address: { host: record.hostname ?? "", port: record.portMap.postgres },
      record,
    }),
  );
  for (const members of byShard(nodes)) {
    // Two nodes can claim the role for a moment.
    const claiming = members.filter(({ record }) => record.routingState.role === "ROUTING_ROLE_PRIMARY");
    const [primary] = claiming.sort(newestRuleFirst);
    if (primary) primary.isPrimary = true;
  }
  return nodes;
}

/** The nodes of the one shard that matches what was given. */
export async function findShard(ask: AskAdmin, wanted: Partial<Shard>): Promise<ShardNodes> {
  const shards = byShard(await listNodes(ask));
  const fields = ["database", "tableGroup", "shard"] as const;
  const matches = shards.filter(([{ shard }]) =>
    fields.every((field) => !wanted[field] || wanted[field] === shard[field]),
  );
  if (matches[0] && matches.length === 1) return matches[0];
  const known = shards.map(([{ shard }]) => shardName(shard)).join(", ") || "none";
  throw invalid(
    `${matches.length} shards match. As database/table_group/shard, the cluster has: ${known}.`,
    "Give database, table_group and shard of one.",
  );
}

/** Multigres writes `cell_name` in its history and as a replica's application name, and the last form in job ids. */
function spellingsOf({ id: { cell, name } }: Pooler): string[] {
  return [`${cell}/${name}`, name, `${cell}_${name}`, `multipooler-${cell}-${name}`];
}

export async function findNode(ask: AskAdmin, wanted: string): Promise<Pooler> {
  const nodes = await listNodes(ask);
  const matches = nodes.filter((node) => (wanted === "primary" ? node.isPrimary : spellingsOf(node).includes(wanted)));
  if (matches[0] && matches.length === 1) return matches[0];
  const known = nodes.map(({ name }) => name).join(", ") || "none";
  throw invalid(`${matches.length} nodes match. The cluster has: ${known}.`, "Give node as cell/name.");
}
