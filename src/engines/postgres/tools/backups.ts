import * as v from "valibot";
import { replyRoom } from "../../../core/reply-budget.ts";
import { flag, integer, oneOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { cutText } from "../../../core/truncate.ts";
import { type Backup, expiring, RETENTION, readBackups } from "../cluster/backups.ts";
import { enumWord, milliseconds } from "../cluster/messages.ts";
import { adminOf, shardName } from "../cluster/topology.ts";
import { type BackupWrite, type ExpireWrite, reasonOf, tool, writePlan } from "../dialect.ts";
import { chooseShard, shardArguments } from "./shard.ts";

/** What a preview says of the backups that go, and their ids for its token. */
function deletion(backups: Backup[], newType?: string): { shown: Reply; deletes: string[] } {
  const expired = expiring(backups, newType);
  const warning = expired.length > 0 ? `It deletes the backups under deletes, for good. ${RETENTION}` : undefined;
  return {
    shown: { warning, deletes: expired.map(({ backup_id, type, stopped }) => ({ backup_id, type, stopped })) },
    deletes: expired.map(({ backup_id }) => backup_id),
  };
}

export const listBackups = tool({
  name: "list_backups",
  description: "List the backups of a Multigres shard, newest first.",
  input: { ...shardArguments, limit: v.optional(integer("Default: all", 1)) },
  effect: "read",
  async run(input, call) {
    const shard = await chooseShard(input, call);
    const backups = await readBackups(adminOf(call), shard);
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
    const { duration, rawOutput } = await adminOf(call)("VerifyBackups", shard);
    const whole = call.masks.text(rawOutput);
    const output = cutText(whole, Infinity, replyRoom(call.settings));
    const cut = output === whole ? {} : { value_truncated: true };
    return { shard: shardName(shard), duration_ms: milliseconds(duration), output, ...cut };
  },
});

export const getBackupJobStatus = tool({
  name: "get_backup_job_status",
  description: "Show how far a Multigres backup job is.",
  input: { job_id: text("Of a backup that was started, or from list_backups"), ...shardArguments },
  effect: "read",
  async run(input, call) {
    // With the shard, multiadmin also finds a job that it forgot at a restart.
    const job = await adminOf(call)("GetBackupJobStatus", { jobId: input.job_id, ...(await chooseShard(input, call)) });
    return {
      job_id: job.jobId,
      type: enumWord(job.jobType, "JOB_TYPE_"),
      status: enumWord(job.status, "JOB_STATUS_"),
      backup_id: job.backupId,
      error_message: job.errorMessage,
    };
  },
});

export const createBackup = tool({
  name: "create_backup",
  description:
    "Start a backup of a Multigres shard, and return its job_id. Older backups may then be deleted. Needs a confirmed preview.",
  input: {
    type: oneOf(["full", "differential", "incremental"]),
    force_primary: v.optional(flag("Take it from the primary, not from a replica"), false),
    ...shardArguments,
  },
  effect: "destroy",
  async plan(input, call) {
    const { type, force_primary: forcePrimary } = input;
    const shard = await chooseShard(input, call);
    const about = { shard: shardName(shard), type, taken_from: forcePrimary ? "the primary" : "a replica" };
    const op: BackupWrite = { kind: "backup", shard, type, forcePrimary };
    return writePlan(op, {
      async preview() {
        try {
          const { shown, deletes } = deletion(await readBackups(adminOf(call), shard), type);
          return { shown: { ...about, ...shown }, op: { ...op, deletes } };
        } catch (error) {
          // Listing needs a replica, and a shard that has lost them needs a backup most.
          const warning = `It may delete older backups, which could not be listed. ${reasonOf(call, error)} ${RETENTION}`;
          return { shown: { ...about, warning } };
        }
      },
      result: ({ jobId }) => ({ ...about, job_id: jobId, hint: "Follow it with get_backup_job_status." }),
    });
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
    const op: ExpireWrite = { kind: "expire", shard };
    return writePlan(op, {
      async preview() {
        const backups = await readBackups(adminOf(call), shard);
        const { shown, deletes } = deletion(backups);
        return { shown: { shard: shardName(shard), ...shown, backups }, op: { ...op, deletes } };
      },
      result: ({ expired }) => ({ shard: shardName(shard), expired }),
    });
  },
});
