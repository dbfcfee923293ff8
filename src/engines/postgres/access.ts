import type { Settings } from "../../config/table.ts";
import { type Failure, refused } from "../../core/failure.ts";

export function readOnlyRefusal(settings: Settings): Failure | undefined {
  if (settings["postgres.access-mode"] === "unrestricted") return undefined;
  return refused("Postgres is in restricted mode in this environment.", "Only its operator can change access-mode.");
}
