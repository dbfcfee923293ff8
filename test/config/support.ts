import { parseCommandLine } from "../../src/config/flags.ts";
import { loadConfig } from "../../src/config/load.ts";
import { settingsFile } from "../support/settings.ts";

const EMPTY = settingsFile("");

/** Loads a file's text, flags and variables, and connects to nothing. */
export const load = async (text, args = [], variables = {}) =>
  loadConfig(
    parseCommandLine(["--config", text === "" ? EMPTY : settingsFile(text), ...args], { config: "string" }),
    variables,
  );
export const settingsOf = async (...given) => (await load(...given)).settings;

/** The Redis settings that are not at their defaults, without the URL and the `redis.` of each key. */
export async function changedBy(...given) {
  const [settings, defaults] = await Promise.all([settingsOf(...given), settingsOf("")]);
  // RavenDB's auto-indexes follow read-only, which its own tests cover.
  const changed = Object.entries(settings).filter(
    ([key, value]) => key !== "redis.url" && !key.startsWith("ravendb.") && !Bun.deepEquals(value, defaults[key]),
  );
  return Object.fromEntries(changed.map(([key, value]) => [key.replace("redis.", ""), value]));
}
