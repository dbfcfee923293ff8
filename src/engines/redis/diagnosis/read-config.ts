import type { Reply } from "../../../core/tool.ts";
import { ask, type RedisCall } from "../dialect.ts";
import { isPublicSetting, PUBLIC_SETTINGS } from "../public-settings.ts";
import { bufferPairsOf } from "../replies.ts";

async function settingsOf(call: RedisCall, node: string): Promise<Record<string, string>> {
  const commands = PUBLIC_SETTINGS.map((glob) => ["CONFIG", "GET", glob]);
  const pairs = (await ask(call, commands, { node, db: 0 })).flatMap(bufferPairsOf);
  const settings = pairs.map(([name, value]): [string, string] => [String(name), call.redact(String(value))]);
  return Object.fromEntries(settings.filter(([name]) => isPublicSetting(name)).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The settings that hold no secret. Of a cluster's other primaries, only those that differ from the first one's. */
export async function readConfig(call: RedisCall, primaries: string[]): Promise<Reply> {
  const [config = {}, ...others] = await Promise.all(primaries.map((node) => settingsOf(call, node)));
  if (others.length === 0) return { sections: { config } };
  const differences = others.map((own, at) => ({
    node: primaries[at + 1],
    sections: { config: Object.fromEntries(Object.entries(own).filter(([name, value]) => value !== config[name])) },
  }));
  const hint = "other_primaries lists only the settings that differ.";
  return { node: primaries[0], sections: { config }, other_primaries: differences, hint };
}
