import type { Config } from "../config/load.ts";
import type { Channel, Checked, Dialect } from "./dialect.ts";
import type { Backend } from "./engine.ts";
import { type Failure, refused } from "./failure.ts";
import type { Selection, Session } from "./session.ts";

/** False when no environment can ever be written to, so that write tools are left out altogether. */
export function mayEverWrite(config: Config): boolean {
  return config.environments.some(({ settings }) => !settings["read-only"]);
}

type WriteAccess = "allowed" | "locked" | "read-only";

export function writeAccess({ environment: { settings }, productionUnlocked }: Selection): WriteAccess {
  if (settings["read-only"]) return "read-only";
  return settings.production && !productionUnlocked ? "locked" : "allowed";
}

export function unlockHint({ oneShot }: Session): string {
  return oneShot
    ? "Run the same command with --allow-prod-writes."
    : "If the user wants this change there, call use_connection with allowProdWrites:true.";
}

/** The one write lock. */
export function lockRefusal(selection: Selection, session: Session): Failure | undefined {
  const { name } = selection.environment;
  const access = writeAccess(selection);
  if (access === "allowed") return undefined;
  return access === "locked"
    ? refused(`The environment ${name} is production, and locked against writes.`, unlockHint(session))
    : refused(`The environment ${name} is read-only.`, "Only its operator can change that setting.");
}

export function requireWritable(selection: Selection, session: Session): void {
  const refusal = lockRefusal(selection, session);
  if (refusal) throw refusal;
}

function passed<T>(checked: T): Checked<T> {
  return checked as Checked<T>;
}

export async function guardedRead(
  backend: Backend<Dialect>,
  op: Dialect["read"],
  scope: Dialect["scope"],
  channel: Channel,
): Promise<unknown> {
  const checked = backend.checkRead(op, scope);
  // Most checks need no server, and a plain read should not wait a turn for nothing.
  return backend.read(passed(checked instanceof Promise ? await checked : checked), channel);
}

/** A write has passed once its engine's check and the lock both have. */
export function passWrite<T>(checked: T, selection: Selection, session: Session): Checked<T> {
  requireWritable(selection, session);
  return passed(checked);
}
