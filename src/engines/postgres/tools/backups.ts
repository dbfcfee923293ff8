import * as v from "valibot";
import { replyRoom } from "../../../core/reply-budget.ts";
import { flag, integer, oneOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { cutText } from "../../../core/truncate.ts";
import { adminOf, type Message, milliseconds, shardName, word } from "../cluster/topology.ts";
import { type PgCall, type Shard, tool } from "../dialect.ts";
import { chooseShard, shardArguments } from "./shard.ts";

const LONG_TYPES: Record<string, string> = { diff: "differential", incr: "incremental" };

/** Newest first. An id starts with the time of its full backup, and ends with its own. */
async function readBackups(call: PgCall, shard: Shard): Promise<Reply[]> {
  const { backups = [] } = await adminOf(call)("GetBackups", shard);
  return (backups as Message[])
    .map((backup) => ({
      backup_id: String(backup.backupId),
      type: LONG_TYPES[backup.type] ?? backup.type,
      status: word(backup.status, "BACKUP_STATUS_"),
      bytes: Number(backup.backupSizeBytes ?? 0),
      started: backup.startTimestamp,
      stopped: backup.stopTimestamp,
      stop_lsn: backup.stopLsn,
      job_id: backup.jobId,
    }))
    .sort((a, b) => (a.backup_id < b.backup_id ? 1 : -1));
}

export const listBackups = tool({
  name: "list_backups",
  description: "List the backups of a Multigres shard, newest first.",
  input: { ...shardArguments, limit: v.optional(integer("Default: all", 1)) },
  effect: "read",
  async run(input, call) {
    const shard = await chooseShard(input, call);
    const backups = await readBackups(call, shard);
    return { shard: shardName(shard), total: backups.length, backups: backups.slice(0, input.limit) };
  },
});

export const verifyBackups = tool({
  name: "verify_backups",
  description:
    "Run pgBackRest verify on a Multigres shard's backups and archived WAL. It restores nothing, reads the whole " +
    "repository, and can take 10 minutes. Damage comes back as an error.",
  input: shardArguments,
  effect: "read",
  async run(input, call) {
    const shard = await chooseShard(input, call);
    const { duration, rawOutput = "" } = await adminOf(call)("VerifyBackups", shard);
    const output = cutText(rawOutput, Infinity, replyRoom(call.settings));
    const cut = output === rawOutput ? {} : { value_truncated: true };
    return { shard: shardName(shard), duration_ms: milliseconds(duration), output, ...cut };
  },
});

export const getBackupJobStatus = tool({
  name: "get_backup_job_status",
  description: "Show how far a Multigres backup job is.",
  input: { job_id: text("From create_backup or list_backups"), ...shardArguments },
  effect: "read",
  async run(input, call) {
    // With the shard, multiadmin also finds a job that it forgot at a restart.
    const job = await adminOf(call)("GetBackupJobStatus", { jobId: input.job_id, ...(await chooseShard(input, call)) });
    return {
      job_id: job.jobId,
      type: word(job.jobType, "JOB_TYPE_"),
      status: word(job.status, "JOB_STATUS_"),
      backup_id: job.backupId,
      error_message: job.errorMessage,
    };
  },
});

export const createBackup = tool({
  name: "create_backup",
  description: "Start a backup of a Multigres shard, and return its job_id. Needs a confirmed preview.",
  input: {
    type: oneOf(["full", "differential", "incremental"]),
    force_primary: v.optional(flag("Take it from the primary, not from a replica"), false),
    ...shardArguments,
  },
  effect: "write",
  async plan(input, call) {
    const { type, force_primary: forcePrimary } = input;
    const shard = await chooseShard(input, call);
    const shown = { shard: shardName(shard), type, taken_from: forcePrimary ? "the primary" : "a replica" };
    return {
      op: { kind: "admin", operation: "Backup", request: { ...shard, type, forcePrimary } },
      preview: async () => ({ shown }),
      result: (job) => ({ ...shown, job_id: (job as Message).jobId, hint: "Follow it with get_backup_job_status." }),
    };
  },
});

export const expireBackups = tool({
  name: "expire_backups",
  description:
    "Delete the backups of a Multigres shard that its retention rules no longer keep. Needs a confirmed preview.",
  input: shardArguments,
  effect: "destroy",
  async plan(input, call) {
    const shard = await chooseShard(input, call);
    const warning = "The cluster's retention rules decide which of these are deleted. multiadmin cannot say ahead.";
    return {
      op: { kind: "admin", operation: "ExpireBackups", request: shard },
      preview: async () => ({ shown: { shard: shardName(shard), warning, backups: await readBackups(call, shard) } }),
      result: (done) => ({ shard: shardName(shard), expired: (done as Message).expiredBackupIds ?? [] }),
    };
  },
});
