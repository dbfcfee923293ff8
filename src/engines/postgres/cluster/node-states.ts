import { asFailure } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { type AdminAnswer, type AskAdmin, type Decision, enumWord, milliseconds } from "./messages.ts";
import type { Pooler } from "./topology.ts";

/** A node that does not answer is a fact about the cluster, so it has an `error` and fails nothing. */
export type NodeState = { node: Pooler; error?: string } & Partial<AdminAnswer<"GetPoolerStatus">>;

export function readStates(ask: AskAdmin, nodes: Pooler[]): Promise<NodeState[]> {
  const stateOf = (node: Pooler): Promise<NodeState> =>
    ask("GetPoolerStatus", { poolerId: node.id }).then(
      (answer) => ({ node, ...answer }),
      (error) => ({ node, error: asFailure(error).message }),
    );
  return Promise.all(nodes.map(stateOf));
}

/** What was decided in the highest term that any of a shard's nodes has seen. */
export function lastDecision(states: NodeState[]): Decision | undefined {
  const decisions = states.flatMap(({ consensusStatus }) => consensusStatus?.currentPosition?.position?.decision ?? []);
  const rank = ({ ruleNumber, leaderId }: Decision): number => 2 * ruleNumber.coordinatorTerm + (leaderId ? 1 : 0);
  return decisions.sort((a, b) => rank(b) - rank(a))[0];
}

function walPosition(lsn: string): bigint {
  const [high, low] = lsn.split("/");
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}

function describeNode({ node, status, error }: NodeState, primaryLsn?: string): Reply {
  const listed = {
    node: node.name,
    serving: enumWord(node.record.servingStatus, "", "serving"),
    lifecycle: enumWord(node.record.lifecycleStatus.status, "LIFECYCLE_"),
  };
  if (!status) return { ...listed, error };
  const { lastReplayLsn, lag, walReceiverStatus, isWalReplayPaused } = status.replicationStatus;
  const behind = primaryLsn && lastReplayLsn ? walPosition(primaryLsn) - walPosition(lastReplayLsn) : undefined;
  return {
    ...listed,
    postgres: status.postgresRunning ? enumWord(status.postgresStatus, "POSTGRES_STATUS_") : "not running",
    ready: status.postgresReady === true,
    lsn: status.primaryStatus.lsn ?? lastReplayLsn ?? status.walPosition,
    lag_bytes: behind === undefined ? undefined : Math.max(0, Number(behind)),
    lag_ms: lag && milliseconds(lag),
    wal_receiver: walReceiverStatus,
    replay_paused: isWalReplayPaused,
  };
}

export function describeNodes(states: NodeState[]): { primary: Reply | null; replicas: Reply[] } {
  const primary = states.find(({ node }) => node.isPrimary);
  const describe = (state: NodeState): Reply => describeNode(state, primary?.status?.primaryStatus.lsn);
  return {
    primary: primary ? describe(primary) : null,
    replicas: states.filter((state) => state !== primary).map(describe),
  };
}
