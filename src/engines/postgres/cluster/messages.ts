import * as v from "valibot";
import { Failure } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";

// What we read of multiadmin's answers. proto3 JSON omits zero values, so every field may be absent.

const text = v.optional(v.string());
const textOrEmpty = v.optional(v.string(), "");
const flag = v.optional(v.boolean());
/** An enum's value that the sender has no name for comes as a number. */
const enumName = v.optional(v.pipe(v.union([v.string(), v.number()]), v.transform(String)));
const count = v.optional(v.pipe(v.union([v.string(), v.number()]), v.transform(Number)), 0);
const listOf = <Item extends v.GenericSchema>(item: Item) => v.optional(v.array(item), []);

const id = v.object({ component: enumName, cell: textOrEmpty, name: textOrEmpty });
const member = v.object({ id: v.optional(id, {}), hostname: text });
const shard = v.optional(v.object({ database: textOrEmpty, tableGroup: textOrEmpty, shard: textOrEmpty }));
const rule = v.optional(v.object({ coordinatorTerm: count, leaderSubterm: count }), {});

const pooler = v.object({
  ...member.entries,
  shardKey: shard,
  shardRef: shard,
  portMap: v.optional(v.object({ postgres: count }), {}),
  pgDataDir: text,
  servingStatus: enumName,
  lifecycleStatus: v.optional(v.object({ status: enumName }), {}),
  routingState: v.optional(v.object({ role: enumName, rule }), {}),
});

const replication = v.object({ lastReplayLsn: text, lag: text, walReceiverStatus: text, isWalReplayPaused: flag });
const status = v.object({
  postgresRunning: flag,
  postgresReady: flag,
  postgresStatus: enumName,
  walPosition: text,
  primaryStatus: v.optional(v.object({ lsn: text }), {}),
  replicationStatus: v.optional(replication, {}),
});
const decision = v.object({
  ruleNumber: rule,
  leaderId: v.optional(id),
  durabilityPolicy: v.optional(v.object({ quorumType: enumName, requiredCount: count }), {}),
});
const position = v.optional(v.object({ decision: v.optional(decision) }));
const consensus = v.object({ currentPosition: v.optional(v.object({ position })) });

const gatewayQuery = v.object({
  normalizedSql: textOrEmpty,
  calls: count,
  errors: count,
  totalRows: count,
  totalDuration: text,
  averageDuration: text,
  p99Duration: text,
});

const backup = v.object({
  backupId: textOrEmpty,
  type: textOrEmpty,
  status: enumName,
  backupSizeBytes: count,
  startTimestamp: text,
  stopTimestamp: text,
  stopLsn: text,
  jobId: text,
});

const ANSWERS = {
  GetCellNames: v.object({ names: listOf(v.string()) }),
  GetDatabaseNames: v.object({ names: listOf(v.string()) }),
  GetGateways: v.object({ gateways: listOf(member) }),
  GetOrchs: v.object({ orchs: listOf(member) }),
  GetPoolers: v.object({ poolers: listOf(pooler) }),
  GetPoolerStatus: v.object({ status: v.optional(status, {}), consensusStatus: v.optional(consensus) }),
  GetGatewayQueries: v.object({ snapshot: v.optional(v.object({ queries: listOf(gatewayQuery) }), {}) }),
  GetBackups: v.object({ backups: listOf(backup) }),
  GetBackupJobStatus: v.object({
    jobId: text,
    jobType: enumName,
    status: enumName,
    backupId: text,
    errorMessage: text,
  }),
  VerifyBackups: v.object({ duration: text, rawOutput: textOrEmpty }),
  // A write has happened by now, so an answer that we cannot read must not make it look failed.
  Backup: v.fallback(v.object({ jobId: text }), {}),
  ExpireBackups: v.fallback(v.object({ expiredBackupIds: listOf(v.string()) }), { expiredBackupIds: [] }),
  SetPostgresRestartsEnabled: v.object({}),
  SwitchPrimary: v.object({}),
};

type Operation = keyof typeof ANSWERS;
export type AdminAnswer<Name extends Operation> = v.InferOutput<(typeof ANSWERS)[Name]>;
export type AskAdmin = <Name extends Operation>(operation: Name, request?: Reply) => Promise<AdminAnswer<Name>>;

export type MemberId = v.InferOutput<typeof id>;
export type ClusterMember = v.InferOutput<typeof member>;
export type PoolerRecord = v.InferOutput<typeof pooler>;
export type Decision = v.InferOutput<typeof decision>;

export function typedAdmin(send: (operation: string, request: Reply) => Promise<Reply>): AskAdmin {
  return async (operation, request = {}) => {
    const parsed = v.safeParse(ANSWERS[operation], await send(operation, request));
    if (parsed.success) return parsed.output;
    const field = v.getDotPath(parsed.issues[0]);
    throw new Failure(
      "server_error",
      `multiadmin's answer to ${operation} has a ${field} that this version cannot read.`,
    );
  };
}

/** `BACKUP_STATUS_COMPLETE` as `complete`. An enum's first value is omitted on the wire, so `absent` names it. */
export function enumWord(value: string | undefined, prefix: string, absent = "unknown"): string {
  return value === undefined ? absent : value.replace(prefix, "").toLowerCase();
}

/** A duration such as `0.004s`, in milliseconds. */
export function milliseconds(duration = "0"): number {
  return Math.round(Number.parseFloat(duration) * 1e6) / 1e3;
}
