import { Failure } from "../../../core/failure.ts";
import type { Channel, Reply } from "../../../core/tool.ts";
import type { Shard, WriteOp } from "../dialect.ts";
import { type AskAdmin, findShard, idName, nodeStatus, type Pooler, shardTerm } from "./topology.ts";

const POLL_MS = 1_000;

export type Leadership = { nodes: [Pooler, ...Pooler[]]; primary?: string; term: number };

export async function readLeadership(ask: AskAdmin, shard: Partial<Shard>): Promise<Leadership> {
  const nodes = await findShard(ask, shard);
  const statuses = await Promise.all(nodes.map((node) => nodeStatus(ask, node)));
  const term = shardTerm(statuses);
  const primary = nodes.find((node) => node.isPrimary);
  // The list can lag behind an election, and still show the node that lost it.
  const decisions = statuses.map((each) => each.consensusStatus?.currentPosition?.position?.decision);
  const elected = decisions.find((each) => Number(each?.ruleNumber?.coordinatorTerm) === term && each.leaderId);
  const isSettled = !elected || idName(elected.leaderId) === primary?.name;
  return { nodes, primary: isSettled ? primary?.name : undefined, term };
}

/** Sends the request once, then only watches: multiadmin answers before a successor is elected. */
export async function switchPrimary(ask: AskAdmin, op: WriteOp & { kind: "switch" }, channel: Channel): Promise<Reply> {
  const before = await readLeadership(ask, op.shard);
  if (before.primary !== op.primary) {
    throw new Failure(
      "conflict",
      "The primary has changed since the preview. Nothing changed.",
      "Call cluster_status.",
    );
  }
  await ask("SwitchPrimary", { [before.nodes[0].shardField]: op.shard, reason: op.reason });
  const old = { old_primary: before.primary, old_term: before.term };
  const deadline = Date.now() + op.waitSeconds * 1_000;
  for (let polls = 1; !channel.signal.aborted; polls++) {
    const now = await readLeadership(ask, op.shard).catch(() => undefined);
    if (now?.primary && now.term > before.term) {
      const switched = now.primary !== before.primary;
      const note = switched ? undefined : "Multigres elected the same node again. The request was not repeated.";
      return { ...old, new_primary: now.primary, new_term: now.term, switched, note };
    }
    if (Date.now() >= deadline) break;
    channel.progress(polls, undefined, "Waiting for the election");
    await Bun.sleep(Math.min(POLL_MS, deadline - Date.now()));
  }
  const note = "The primary stepped down, and no successor is listed yet. Call cluster_status; do not switch again.";
  return { ...old, new_primary: null, note };
}
