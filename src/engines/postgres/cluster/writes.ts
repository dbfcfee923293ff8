import type { WriteResult } from "../../../core/engine.ts";
import type { Channel } from "../../../core/tool.ts";
import type { BackupWrite, ExpireWrite, Postgres, SqlWrite, WriteOp } from "../dialect.ts";
import { expiring, readBackups } from "./backups.ts";
import type { AskAdmin } from "./messages.ts";
import { switchPrimary } from "./switch.ts";

async function deletesMore(ask: AskAdmin, op: BackupWrite | ExpireWrite): Promise<boolean> {
  const { shard, deletes } = op;
  // The preview has said that it could not list them.
  if (!deletes) return false;
  const now = expiring(await readBackups(ask, shard), op.kind === "backup" ? op.type : undefined);
  return now.some(({ backup_id }) => !deletes.includes(backup_id));
}

/** Runs a confirmed operation, if what its preview showed still holds. */
export async function writeCluster(
  ask: AskAdmin,
  op: Exclude<WriteOp, SqlWrite>,
  channel: Channel,
): Promise<WriteResult<Postgres>> {
  if (op.kind === "switch") return { answer: { kind: "switch", outcome: await switchPrimary(ask, op, channel) } };
  if (op.kind === "restarts") {
    await ask("SetPostgresRestartsEnabled", { poolerId: op.poolerId, enabled: op.enabled });
    return { answer: { kind: "restarts" } };
  }
  if (await deletesMore(ask, op)) return { unconfirmed: "It would now delete a backup that its preview did not name." };
  if (op.kind === "expire") {
    return { answer: { kind: "expire", expired: (await ask("ExpireBackups", op.shard)).expiredBackupIds } };
  }
  const { jobId } = await ask("Backup", { ...op.shard, type: op.type, forcePrimary: op.forcePrimary });
  return { answer: { kind: "backup", jobId } };
}
