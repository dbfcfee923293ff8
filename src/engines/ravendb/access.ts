import type { Settings } from "../../config/table.ts";
import { type Failure, refused } from "../../core/failure.ts";

/** The preview and write tools are offered only if this holds in some environment. */
export function isWritable(settings: Settings): boolean {
  return !settings["ravendb.read-only"] && !settings["read-only"];
}

export function readOnlyRefusal(settings: Settings): Failure | undefined {
  if (!settings["ravendb.read-only"]) return undefined;
  return refused("RavenDB is read-only in this environment.", "Only its operator can change that setting.");
}
