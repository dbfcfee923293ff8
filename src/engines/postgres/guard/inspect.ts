import type { Settings } from "../../../config/table.ts";
import { invalid, refused } from "../../../core/failure.ts";
import { readOnlyRefusal } from "../access.ts";
import type { Postgres, ReadOp, WriteOp } from "../dialect.ts";
import { Fixed } from "../fixed-sql.ts";
import { dottedName } from "./change.ts";
import { checkRead, type IsPure } from "./read.ts";
import { checkWrite } from "./write.ts";

const ADMIN_READS = `GetCellNames GetDatabaseNames GetGateways GetOrchs GetPoolers GetPoolerStatus GetGatewayQueries
  GetBackups GetBackupJobStatus VerifyBackups`.split(/\s+/);
const ADMIN_WRITES = {
  backup: "Backup",
  expire: "ExpireBackups",
  restarts: "SetPostgresRestartsEnabled",
  switch: "SwitchPrimary",
};

export function isAdminWrite(operation: string): boolean {
  return !ADMIN_READS.includes(operation);
}

function requireUnrestricted(settings: Settings): void {
  const refusal = readOnlyRefusal(settings);
  if (refusal) throw refusal;
}

function requireAdmin(settings: Settings): void {
  if (settings["postgres.admin-url"]) return;
  throw refused("This environment has no multiadmin address.", "The operator must set postgres.admin-url.");
}

const UNKNOWN = "The Postgres engine does not know this operation.";

export async function inspectRead(op: ReadOp, settings: Settings, isPure: IsPure): Promise<Postgres["checkedRead"]> {
  const extra = settings["postgres.allow-functions"];
  switch (op.kind) {
    case "select":
      return { op, statements: [await checkRead(op.sql, "run", extra, isPure)] };
    case "plan": {
      const purpose = op.changes && op.form !== "analyze" ? "change" : "select";
      const checked = await Promise.all([
        ...op.queries.map((query) => checkRead(query, purpose, extra, isPure)),
        ...(op.indexes ?? []).map((index) => checkRead(index, "index", extra, isPure)),
      ]);
      if (op.form === "analyze" && checked.some(({ parameters }) => parameters > 0)) {
        throw invalid("analyze runs the query, so it cannot have $n parameters.", "Write the values in.");
      }
      return { op, statements: checked };
    }
    case "fixed":
      if (op.query instanceof Fixed) return { op, statements: [] };
      break;
    case "admin":
      requireAdmin(settings);
      if (ADMIN_READS.includes(op.operation)) return { op, statements: [] };
  }
  throw refused(UNKNOWN);
}

export async function inspectWrite(op: WriteOp, settings: Settings): Promise<Postgres["checkedWrite"]> {
  if (op.kind === "sql") {
    const parsed = await checkWrite(op.sql);
    requireUnrestricted(settings);
    return { op: { ...op, parsed }, names: parsed.commands, keys: [...new Set(parsed.objects.map(dottedName))] };
  }
  requireAdmin(settings);
  requireUnrestricted(settings);
  const subject =
    op.kind === "restarts"
      ? { poolerId: op.poolerId, enabled: op.enabled }
      : { ...op.shard, ...(op.kind === "backup" && { type: op.type, forcePrimary: op.forcePrimary }) };
  return { op, names: [ADMIN_WRITES[op.kind]], keys: [subject] };
}
