import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "../support/install.ts";
import { freePort, startProcess, tempFolder, until } from "../support/process.ts";
import { connect, ROOT, runProduct } from "../support/product.ts";

const reference = (name) => join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
export const everything = { command: process.execPath, args: [reference("everything"), "stdio"] };
export const filesystem = (folder) => ({ command: process.execPath, args: [reference("filesystem"), folder] });

/** The reference server over `sse` or `streamableHttp`. Left alone, it would listen on every interface. */
export async function startEverything(transport, port = 0) {
  const listenOn = port || (await freePort());
  const onLoopback = `
    const { prototype } = require("node:http").Server, { listen } = prototype;
    prototype.listen = function (port, ready) { return listen.call(this, Number(port), "127.0.0.1", ready); };
    await import(${JSON.stringify(reference("everything").replace("index.js", `transports/${transport}.js`))});`;
  const child = startProcess([process.execPath, "-e", onLoopback], { env: { PORT: String(listenOn) } });
  await until(() => fetch(`http://127.0.0.1:${listenOn}/`), "the reference server");
  return {
    port: listenOn,
    url: `http://127.0.0.1:${listenOn}/${transport === "sse" ? "sse" : "mcp"}`,
    async kill() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}

export const tool = (name, description = name, readOnlyHint = true) => ({
  name,
  description,
  inputSchema: { type: "object", properties: { act: { type: "string" } } },
  annotations: { readOnlyHint },
});

/** A server of scripted-server.ts: `entry` goes into mcp.json, and `received` tells what has reached it. */
export function scripted(script, extra = {}) {
  const file = join(tempFolder("scripted"), "script.json");
  const write = (next) => writeFileSync(file, JSON.stringify(next));
  write(script);
  return {
    entry: { command: process.execPath, args: [join(import.meta.dir, "scripted-server.ts"), file], ...extra },
    write,
    received: (method) =>
      (existsSync(`${file}.log`) ? readFileSync(`${file}.log`, "utf8") : "")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line))
        .filter((message) => message.method === method),
  };
}

/** A servers file with a cache of its own. It ranks by words unless `env` says otherwise. */
export function site(servers, env = {}) {
  const folder = tempFolder("gateway");
  const file = join(folder, "mcp.json");
  const cache = join(folder, "cache");
  const write = (next) => {
    const entries = Object.entries(next).map(([name, server]) => [name, server.entry ?? server]);
    writeFileSync(file, JSON.stringify({ mcpServers: Object.fromEntries(entries) }));
  };
  write(servers);
  const options = { env: { GATEWAY_CACHE_DIR: cache, EMBEDDING_MODEL: "none", ...env } };
  return {
    file,
    cache,
    write,
    env: options.env,
    run: (command, ...flags) => runProduct([command, "--servers", file, ...flags], options),
    serve: async (...flags) => withGatewayCalls(await connect(["gateway", "--servers", file, ...flags], options)),
  };
}

/** Lets a site use the models that earlier runs have downloaded, and keep those that it downloads. */
export function shareModels({ cache }) {
  const models = join(CACHE, "gateway", "models");
  for (const folder of [models, cache]) mkdirSync(folder, { recursive: true });
  symlinkSync(models, join(cache, "models"));
}

export function withGatewayCalls(connected) {
  const through =
    (name) =>
    (server, tool, args = {}, options = undefined) =>
      connected.client.callTool({ name, arguments: { server, tool, arguments: args } }, undefined, options);
  const search = (query, limit = undefined) => connected.call("search_tools", { query, limit });
  return {
    ...connected,
    search,
    found: async (query, limit = undefined) =>
      (await search(query, limit)).tools.map((hit) => `${hit.server}/${hit.tool}`),
    listed: async () => (await connected.client.listTools()).tools.map((each) => each.name),
    read: through("call_read_tool"),
    write: through("call_write_tool"),
  };
}

export const textOf = (result) => result.content[0].text;
export const jsonOf = (result) => JSON.parse(textOf(result));
