import type { Settings } from "../../config/table.ts";

/** The preview and write tools are offered only if this holds in some environment. */
export function isWritable(settings: Settings): boolean {
  return !settings["ravendb.read-only"] && !settings["read-only"];
}
