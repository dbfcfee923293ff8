import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { atExit, tempFolder } from "./process.ts";

export const ROOT = join(import.meta.dir, "../..");

/** The compiled binary, which `bun run test` builds first. A bare `bun test` runs the source, for quick rounds. */
export function productCommand() {
  return process.env.MCP_REDIS_BINARY ? [process.env.MCP_REDIS_BINARY] : [process.execPath, join(ROOT, "src/main.ts")];
}

/** An empty PATH and a new state folder. Products that are to share their state get the same `--state-dir`. */
export function productEnv(env = {}) {
  return { PATH: "", XDG_STATE_HOME: tempFolder("state"), ...env };
}

/** Gives `call(name, args)`, which returns the parsed result, on a connected MCP client. */
export function callerOf(client) {
  return async (name, args = {}, options = undefined) => {
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    const parsed = JSON.parse(result.content[0].text);
    if (Boolean(result.isError) === parsed.ok) throw new Error(`isError disagrees with ok: ${result.content[0].text}`);
    return parsed;
  };
}

/** Starts the product on stdio, with an empty PATH, and connects the SDK's client. */
export async function connect(args = [], { env = {}, cwd = undefined, command = productCommand() } = {}) {
  const transport = new StdioClientTransport({
    command: command[0],
    args: [...command.slice(1), ...args],
    env: productEnv(env),
    cwd,
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport).catch((error) => {
    throw new Error(`${error.message}\n${stderr}`);
  });
  atExit(() => void client.close());
  return { client, call: callerOf(client), pid: transport.pid, stderr: () => stderr, close: () => client.close() };
}

/** Runs one command of the product to its end. */
export async function runProduct(args, { env = {}, cwd = undefined, stdin = "", command = productCommand() } = {}) {
  const child = Bun.spawn([...command, ...args], {
    env: productEnv(env),
    cwd,
    stdin: Buffer.from(stdin),
    stderr: "pipe",
  });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { stdout, stderr, code };
}
