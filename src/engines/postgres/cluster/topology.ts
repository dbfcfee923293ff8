import { asFailure, invalid } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Address, PgCall, Shard } from "../dialect.ts";

// biome-ignore lint/suspicious/noExplicitAny: proto3 JSON omits zero values, and versions differ, so any field may be absent
export type Message = Record<string, any>;
export type AskAdmin = (operation: string, request?: Reply) => Promise<Message>;

/** One pooler, which is one Postgres node. */
export type Pooler = {
  /** `cell/name`. */
  name: string;
  id: { cell: string; name: string };
  shard: Shard;
  /** What this version of multiadmin calls a shard's key. */
  shardField: "shardKey" | "shardRef";
  isPrimary: boolean;
  address: Address;
  record: Message;
};

export function adminOf(call: PgCall): AskAdmin {
  return (operation, request = {}) => call.read({ kind: "admin", operation, request }) as Promise<Message>;
}

export function idName(id: Message = {}): string {
  return `${id.cell ?? ""}/${id.name ?? ""}`;
}

export function shardName({ database, tableGroup, shard }: Shard): string {
  return `${database}/${tableGroup}/${shard}`;
}

/** `BACKUP_STATUS_COMPLETE` as `complete`. An enum's first value is omitted on the wire, so `absent` names it. */
export function word(value: unknown, prefix: string, absent = "unknown"): string {
  return value === undefined ? absent : String(value).replace(prefix, "").toLowerCase();
}

/** A duration such as `0.004s`, in milliseconds. */
export function milliseconds(duration: string | undefined): number {
  return Math.round(Number.parseFloat(duration ?? "0") * 1e6) / 1e3;
}

function byRule(a: Pooler, b: Pooler): number {
  const [first = {}, second = {}] = [a, b].map(({ record }) => record.routingState?.rule);
  const difference = (field: string): number => Number(BigInt(second[field] ?? 0) - BigInt(first[field] ?? 0));
  return difference("coordinatorTerm") || difference("leaderSubterm");
}

export function byShard(nodes: Pooler[]): Pooler[][] {
  return [...Map.groupBy(nodes, (node) => shardName(node.shard)).values()];
}

export async function listNodes(ask: AskAdmin): Promise<Pooler[]> {
  const { poolers = [] } = await ask("GetPoolers");
  const nodes = (poolers as Message[]).map((record): Pooler => {
    const { database = "", tableGroup = "", shard = "" } = record.shardRef ?? record.shardKey ?? {};
    return {
      name: idName(record.id),
      id: { cell: record.id?.cell, name: record.id?.name },
      shard: { database, tableGroup, shard },
      shardField: record.shardRef ? "shardRef" : "shardKey",
      isPrimary: false,
      address: { host: record.hostname ?? "", port: record.portMap?.postgres ?? 0 },
      record,
    };
  });
  for (const members of byShard(nodes)) {
    // Two nodes can claim the role for a moment.
    const [primary] = members.filter(({ record }) => record.routingState?.role === "ROUTING_ROLE_PRIMARY").sort(byRule);
    if (primary) primary.isPrimary = true;
  }
  return nodes;
}

/** The nodes of the one shard that matches what was given. */
export async function findShard(ask: AskAdmin, wanted: Partial<Shard>): Promise<[Pooler, ...Pooler[]]> {
  const shards = byShard(await listNodes(ask)) as [Pooler, ...Pooler[]][];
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

export async function findNode(ask: AskAdmin, wanted: string): Promise<Pooler> {
  const nodes = await listNodes(ask);
  const matches = nodes.filter((node) =>
    wanted === "primary" ? node.isPrimary : [node.name, node.id.name].includes(wanted),
  );
  if (matches[0] && matches.length === 1) return matches[0];
  const known = nodes.map(({ name }) => name).join(", ") || "none";
  throw invalid(`${matches.length} nodes match. The cluster has: ${known}.`, "Give node as cell/name.");
}

/** A node that does not answer is a fact about the cluster, so it gives `{error}` and no failure. */
export function nodeStatus(ask: AskAdmin, node: Pooler): Promise<Message> {
  return ask("GetPoolerStatus", { poolerId: node.id }).catch((error) => ({ error: asFailure(error).message }));
}

/** The highest term that any of a shard's nodes has seen decided. */
export function shardTerm(statuses: Message[]): number {
  const decided = statuses.map((each) => each.consensusStatus?.currentPosition?.position?.decision?.ruleNumber);
  return Math.max(0, ...decided.map((rule) => Number(rule?.coordinatorTerm ?? 0)));
}
