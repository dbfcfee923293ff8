import type { CommandLine } from "../config/flags.ts";
import type { Config } from "../config/load.ts";
import { createEngine } from "../engines/redis/index.ts";
import { exportTool } from "../engines/redis/tools/export-import.ts";
import { callOnce } from "./one-call.ts";
import { print } from "./terminal.ts";

export async function run(config: Config, line: CommandLine): Promise<number> {
  const [pattern, file] = line.positionals;
  const engine = { ...createEngine(config), tools: [exportTool] };
  const { content, isError } = await callOnce(config, [engine], line, exportTool.name, { pattern, file });
  const result = JSON.parse(content[0]?.text ?? "");
  const warning = "The file is unmasked: it holds every value as stored, secrets included. Only you can read it.";
  await print(JSON.stringify(isError ? result : { ...result, warning }));
  return isError || result.incomplete ? 1 : 0;
}
