import type { CommandLine } from "../config/flags.ts";
import type { Config } from "../config/load.ts";
import { ConfigError } from "../config/setting.ts";
import { nearest } from "../config/table.ts";
import { createLog } from "../core/log.ts";
import { createRunner, UnknownTool } from "../core/runner.ts";
import { loadEngines } from "./engines.ts";
import { print, quietChannel } from "./terminal.ts";

async function readArguments(given = "{}"): Promise<unknown> {
  const json = given === "-" ? await Bun.stdin.text() : given;
  try {
    return JSON.parse(json);
  } catch {
    throw new ConfigError(`The arguments must be one JSON object, such as '{"key":"user:1"}'.`);
  }
}

export async function run(config: Config, { positionals, options }: CommandLine): Promise<number> {
  const [name = "", json] = positionals;
  const log = createLog(config);
  for (const warning of config.warnings) log.warn(warning);
  const runner = createRunner(config, await loadEngines(config), log);
  const session = runner.openSession({
    oneShot: { yes: options.yes === true },
    productionUnlocked: options["allow-prod-writes"] === true,
  });
  try {
    const result = await runner.call(session, name, await readArguments(json), quietChannel());
    await print(result.content[0]?.text ?? "");
    return result.isError ? 1 : 0;
  } catch (error) {
    if (!(error instanceof UnknownTool)) throw error;
    const names = runner.tools.map((tool) => tool.name);
    const advice = error.message.startsWith("Unknown") ? `. Did you mean ${nearest(name, names)}?` : "";
    throw new ConfigError(error.message + advice);
  } finally {
    await runner.close();
  }
}
