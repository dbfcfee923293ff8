import { ask, type RedisCall } from "../dialect.ts";
import { isPublicSetting, PUBLIC_SETTINGS } from "../public-settings.ts";
import { bufferPairsOf } from "../replies.ts";

/** The server's settings that hold no secret, by name. */
export async function readConfig(call: RedisCall, node: string): Promise<Record<string, string>> {
  const commands = PUBLIC_SETTINGS.map((glob) => ["CONFIG", "GET", glob]);
  const pairs = (await ask(call, commands, { node, db: 0 })).flatMap(bufferPairsOf);
  const settings = pairs.map(([name, value]): [string, string] => [String(name), call.redact(String(value))]);
  return Object.fromEntries(settings.filter(([name]) => isPublicSetting(name)).sort(([a], [b]) => (a < b ? -1 : 1)));
}
