import { homedir } from "node:os";
import { join } from "node:path";
import type { Settings } from "../config/table.ts";

export function cacheFolder(settings: Settings): string {
  const shared = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return settings["gateway.cache-dir"] || join(shared, "mcp-redis", "gateway");
}

/** A short name for a text, fit for a file or a key. */
export function digest(text: string): string {
  return Bun.SHA256.hash(text, "hex").slice(0, 16);
}
