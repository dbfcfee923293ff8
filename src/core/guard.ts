import type { Config } from "../config/load.ts";
import type { Backend, Operation } from "./engine.ts";
import { refused } from "./failure.ts";
import type { Connection, Session } from "./session.ts";
import type { Dialect } from "./tool.ts";

/** False when no environment can ever be written to, so that write tools are left out altogether. */
export function mayEverWrite(config: Config): boolean {
  return config.environments.some(({ settings }) => !settings["read-only"]);
}

export function requireWritable({ environment, productionUnlocked }: Connection, { oneShot }: Session): void {
  if (environment.settings["read-only"]) {
    throw refused(`The environment ${environment.name} is read-only.`, "Only its operator can change that setting.");
  }
  if (environment.settings.production && !productionUnlocked) {
    throw refused(
      `The environment ${environment.name} is production, and locked against writes.`,
      oneShot
        ? "Run the same command with --allow-prod-writes."
        : "If the user wants this change there, call use_connection with allowProdWrites:true.",
    );
  }
}

export function requireRead(operation: Operation): void {
  if (operation.effect !== "read") throw refused("This tool only reads, and the operation would write.");
}

/** Passes every operation of a plan, and sums them up for the audit line. */
export async function inspectWrites(
  backend: Backend<Dialect>,
  ops: unknown[],
  scope: Dialect["scope"],
): Promise<{ names: string[]; keys: unknown[] }> {
  const operations: Operation[] = [];
  for (const op of ops) operations.push(await backend.inspect(op, scope));
  return {
    names: [...new Set(operations.flatMap((operation) => operation.names ?? []))],
    keys: operations.flatMap((operation) => operation.keys ?? []),
  };
}
