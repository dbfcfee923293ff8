#!/usr/bin/env bun
import { version } from "../package.json";
import { commands, takeServersFile } from "./cli/commands.ts";
import { print } from "./cli/terminal.ts";
import { type CommandFlags, parseCommandLine } from "./config/flags.ts";
import { loadConfig } from "./config/load.ts";
import { keepLoopbackOffProxy } from "./config/proxy.ts";
import { ConfigError } from "./config/setting.ts";
import { nearest } from "./config/table.ts";

const COMMON_FLAGS: CommandFlags = { config: "string", help: "boolean", version: "boolean" };

async function main(args: string[]): Promise<number> {
  const line = parseCommandLine(args, Object.assign({}, COMMON_FLAGS, ...Object.values(commands).map((c) => c.flags)));
  const name = line.positionals.shift() ?? "serve";
  if (line.options.version || line.options.help || name === "help") {
    await print(line.options.version ? `mcp-redis ${version}` : (await import("./cli/help.ts")).helpText());
    return 0;
  }

  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  // A stray word may be a URL or the second half of a password, so only a plain one is repeated.
  if (name.includes("://")) throw new ConfigError("Give the address as --url URL.");
  if (!command)
    throw new ConfigError(`Unknown command. Did you mean ${nearest(name, Object.keys(commands))}? See --help.`);
  const [least, most] = command.arguments;
  const isForeign = (flag: string): boolean => !(flag in COMMON_FLAGS || flag in (command.flags ?? {}));
  if (line.positionals.length < least || line.positionals.length > most || Object.keys(line.options).some(isForeign)) {
    throw new ConfigError(`Usage: mcp-redis ${command.usage}`);
  }
  const isGateway = command.isGateway?.(line) ?? false;
  if (isGateway) takeServersFile(line, least);
  const [config, { run }] = await Promise.all([
    loadConfig(line, process.env, isGateway ? ["gateway"] : []),
    command.load(),
  ]);
  return run(config, line, isGateway);
}

keepLoopbackOffProxy(process.env);
// A client that has closed our stderr must not end the process.
process.stderr.on("error", () => {});
try {
  process.exit(await main(process.argv.slice(2)));
} catch (error) {
  if (!(error instanceof ConfigError)) throw error;
  process.stderr.write(`mcp-redis: ${error.message}\n`, () => process.exit(2));
}
