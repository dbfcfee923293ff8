import type { Shard } from "../dialect.ts";
import { type AskAdmin, enumWord } from "./messages.ts";

export type Backup = {
  backup_id: string;
  type: string;
  status: string;
  bytes: number;
  started?: string;
  stopped?: string;
  stop_lsn?: string;
  job_id?: string;
};

const LONG_TYPES: Record<string, string> = { diff: "differential", incr: "incremental" };
/** Multigres writes this into pgBackRest's configuration, and has no setting for it. */
const FULL_BACKUPS_KEPT = 7;

export const RETENTION: string =
  `Multigres keeps ${FULL_BACKUPS_KEPT} full backups, and a differential one only until the next full or ` +
  "differential one. Those that depend on a deleted backup go with it.";

/** Newest first. An id starts with the time of its full backup, and ends with its own. */
export async function readBackups(ask: AskAdmin, shard: Shard): Promise<Backup[]> {
  const { backups } = await ask("GetBackups", shard);
  return backups
    .map((backup) => ({
      backup_id: backup.backupId,
      type: LONG_TYPES[backup.type] ?? backup.type,
      status: enumWord(backup.status, "BACKUP_STATUS_"),
      bytes: backup.backupSizeBytes,
      started: backup.startTimestamp,
      stopped: backup.stopTimestamp,
      stop_lsn: backup.stopLsn,
      job_id: backup.jobId,
    }))
    .sort((a, b) => (a.backup_id < b.backup_id ? 1 : -1));
}

/** The backups that pgBackRest expires now, or at the end of a new backup of this type. */
export function expiring(newestFirst: Backup[], newType?: string): Backup[] {
  const expired: Backup[] = [];
  let newerFull = Number(newType === "full");
  let isReplaced = newType === "full" || newType === "differential";
  /** Incremental backups depend on the full or differential one before them. */
  let dependents: Backup[] = [];
  for (const backup of newestFirst) {
    if (backup.type === "incremental") {
      dependents.push(backup);
      continue;
    }
    const isExpired = backup.type === "full" ? newerFull++ >= FULL_BACKUPS_KEPT : isReplaced;
    if (isExpired) expired.push(...dependents, backup);
    dependents = [];
    isReplaced = true;
  }
  return expired;
}
