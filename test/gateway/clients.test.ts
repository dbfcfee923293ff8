import { expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { passes } from "../../src/gateway/servers/restrictions.ts";
import { readServers } from "../../src/gateway/servers/source.ts";
import { tempFolder } from "../support/process.ts";
import { connect, runProduct } from "../support/product.ts";
import { jsonOf, scripted, site, textOf, tool, withGatewayCalls } from "./fixtures.ts";

process.env.CLIENTS_TEST_TOKEN = "t0ken";
const TOOLS = ["whoami", "get.item", "drop"];
const run = { command: "run" };

/** Writes a project's files, and gives the path of the first. */
function project(files) {
  const folder = tempFolder("project");
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  return { folder, file: join(folder, Object.keys(files)[0]) };
}
const read = (files) => readServers({ "gateway.servers": project(files).file });
const allowed = ({ skipped, address, filters }) =>
  skipped ? "left out" : (address.fault ?? TOOLS.filter((name) => filters.every((each) => passes(each, name))).join());
const entry = (more) => ({ "mcp.json": { mcpServers: { a: { ...run, ...more } } } });
const gemini = (more) => ({ ".gemini/settings.json": { mcpServers: { a: run }, ...more } });
const codex = (more) => ({ "config.toml": `model = "x"\n[mcp_servers.a]\ncommand = "run"\n${more}` });
const openCode = (more) => ({ "opencode.json": { mcp: { a: { type: "local", command: ["run"] } }, ...more } });
const zed = (agent) => ({ "settings.json": { context_servers: { a: run }, agent } });
const claude = (settings) => ({ ".mcp.json": { mcpServers: { a: run } }, ".claude/settings.local.json": settings });
const profile = (p) => zed({ default_profile: "p", profiles: { p } });

test.each([
  [entry({ tools: ["whoami"] }), "whoami"],
  [entry({ tools: ["*"] }), TOOLS.join()],
  [entry({ tools: [] }), ""],
  [entry({ tools: ["WHOAMI"] }), ""],
  [entry({ disabled_tools: ["drop "] }), "whoami,get.item"],
  [entry({ includeTools: ["whoami(a, b)", "drop"], excludeTools: ["drop"] }), "whoami"],
  [entry({ autoApprove: ["drop"], description: "x", trust: true, timeout: 5, sandboxEnabled: false }), TOOLS.join()],
  [gemini({ mcp: { excluded: ["A"] } }), "left out"],
  [gemini({ mcp: { allowed: ["b"] } }), "left out"],
  [gemini({ mcp: { allowed: ["a"] }, tools: { exclude: ["drop", "mcp_a_whoami", "b__get_item"] } }), "get.item"],
  [gemini({ excludeMCPServers: ["a"] }), "left out"],
  [codex('enabled_tools = ["whoami", "drop"]\ndisabled_tools = ["drop"]'), "whoami"],
  [codex('tools.drop.enabled = false\ntools.whoami.approval_mode = "approve"'), "whoami,get.item"],
  [codex("enabled = false"), "left out"],
  [openCode({ tools: { "a_*": false, a_get_item: true, bash: false } }), "get.item"],
  [openCode({ permission: { "*": "ask", "a_dr?p": "deny" } }), "whoami,get.item"],
  [openCode({ permission: "deny", agent: { build: { tools: { a_whoami: true } } } }), "whoami"],
  [zed({ tool_permissions: { tools: { "mcp:a:drop": { default: "deny" } } } }), "whoami,get.item"],
  [profile({ enable_all_context_servers: false, context_servers: { a: { tools: { whoami: true } } } }), "whoami"],
  [
    profile({ enable_all_context_servers: true, context_servers: { a: { tools: { whoami: false } } } }),
    "get.item,drop",
  ],
  [{ "settings.json": { context_servers: { a: { settings: { key: "x" } } } } }, "left out"],
  [claude({ permissions: { deny: ["mcp__a__get_item", "Bash(rm:*)", "mcp__ab"] } }), "whoami,drop"],
  [claude({ permissions: { deny: ["mcp__a"] } }), ""],
  [profile({ context_servers: { a: { tools: { drop: true } } } }), "drop"],
  [{ "mcp-config.json": { mcpServers: { a: run } }, "settings.json": { disabledMcpServers: ["a"] } }, "left out"],
  [claude({ disabledMcpjsonServers: ["a"] }), "left out"],
  [claude({ allowedMcpServers: [{ serverName: "b" }] }), "left out"],
  [
    { ".claude.json": { mcpServers: { a: run }, projects: { [process.cwd()]: { disabledMcpServers: ["a"] } } } },
    "left out",
  ],
])("a client's restriction is obeyed: %j", async (files, expected) => {
  expect((await read(files)).map(allowed)).toEqual([expected]);
});

test.each([
  [entry({ allowedTools: ["whoami"] }), "allowedTools"],
  [entry({ exludeTools: ["drop"] }), "exludeTools"],
  [entry({ disbled: true }), "disbled"],
  [entry({ readOnly: true }), "readOnly"],
  [entry({ sandboxEnabled: true }), "sandboxEnabled"],
  [entry({ options: { veto: ["drop"] } }), "options"],
  [entry({ tools: { include: ["whoami"] } }), "tools"],
  [gemini({ blockedTools: ["drop"] }), "blockedTools"],
  [gemini({ mcp: { excluded: "a" } }), "mcp.excluded"],
  [claude({ deniedMcpServers: [{ serverCommand: ["run"] }] }), "deniedMcpServers"],
])("an unknown key that could restrict keeps the server from loading: %j", async (files, key) => {
  expect((await read(files))[0].address.fault).toContain(key);
});

const url = "https://example.test/mcp";
const remote = (headers) => ({ "mcp.json": { mcpServers: { a: { url, headers } } } });
test.each([
  [entry({ args: ["Authorization:${X}", "a${/}b"], env: { X: "own" } }), { args: ["Authorization:own", `a${sep}b`] }],
  [
    entry({ args: ["mcp-remote@1", "Authorization:${X}"], env: { X: "own" } }),
    { args: ["mcp-remote@1", "Authorization:${X}"] },
  ],
  [entry({ tools: ["*"], env: { A: "$CLIENTS_TEST_TOKEN", B: "pa$word" } }), { env: { A: "t0ken", B: "pa$word" } }],
  [
    { ".gemini/settings.json": remote({ A: "Bearer $CLIENTS_TEST_TOKEN" })["mcp.json"] },
    { headers: { A: "Bearer t0ken" } },
  ],
  [remote({ A: "$CLIENTS_TEST_TOKEN" }), { headers: { A: "$CLIENTS_TEST_TOKEN" } }],
  [
    codex('args = ["${X}"]\nenv_vars = ["CLIENTS_TEST_TOKEN"]\nenv.A = "b"'),
    { args: ["${X}"], env: { CLIENTS_TEST_TOKEN: "t0ken", A: "b" } },
  ],
  [
    {
      "config.toml": `[mcp_servers.a]\nurl = "${url}"\nbearer_token_env_var = "CLIENTS_TEST_TOKEN"\nhttp_headers.A = "b"\nenv_http_headers = { C = "CLIENTS_TEST_TOKEN", D = "NOT_SET" }`,
    },
    { headers: { A: "b", C: "t0ken", Authorization: "Bearer t0ken" } },
  ],
  [
    {
      "opencode.jsonc": {
        mcp: { a: { command: ["run", "{env:CLIENTS_TEST_TOKEN}"], environment: { A: "{file:./key}" } } },
      },
      key: "k\n",
    },
    { command: "run", args: ["t0ken"], env: { A: "k" } },
  ],
  [
    { "settings.json": { context_servers: { a: { command: { path: "run", args: ["x"] } } } } },
    { command: "run", args: ["x"] },
  ],
  [{ ".mcp.json": { a: { type: "http", url } } }, { transport: "http", url }],
  [{ ".claude.json": { projects: { [dirname(process.cwd())]: { mcpServers: { a: { url } } } } } }, { url }],
])("a client's form and variables are read as it reads them: %j", async (files, address) => {
  expect(await read(files)).toMatchObject([{ name: "a", address }]);
});

test("broken TOML is named by its line, and not quoted", async () => {
  const error = await read(codex('env.KEY = "sk-secret-1\n')).catch((each) => each);
  expect(error.message).toMatch(/config.toml line 4/);
  expect(error.message).not.toContain("sk-secret");
});

test("a current dump of Agent Gateway gives a server for each listener, or for each route with a path", async () => {
  const route = (pathPrefix) => ({ matches: [{ path: { pathPrefix } }] });
  const bind = (port, routes) => ({ address: `[::]:${port}`, listeners: { key: { listenerName: "main", routes } } });
  const binds = [bind(3000, { a: route("/") }), bind(3001, {}), bind(3002, { a: route("/git"), b: route("/db") })];
  expect((await read({ "dump.json": { binds } })).map(({ name, address }) => `${name} ${address.url}`)).toEqual([
    "main http://localhost:3000/sse",
    "main-3001 http://localhost:3001/sse",
    "main/git http://localhost:3002/git",
    "main/db http://localhost:3002/db",
  ]);
});

test("a server that was turned off with gemini mcp disable is left out", async () => {
  const { folder, file } = project({ ...gemini({}), ".gemini/mcp-server-enablement.json": { a: { enabled: false } } });
  expect((await runProduct(["check", file], { env: { ...site({}).env, HOME: folder } })).stdout).toContain(
    "a: left out",
  );
});

test("finding no server is an error", async () => {
  const { file } = project({ "dump.json": { binds: [{ address: "[::]:1", listeners: {} }] } });
  for (const command of ["index", "gateway", "check"]) {
    const { code, stdout, stderr } = await runProduct([command, "--servers", file], { env: site({}).env });
    expect(code).not.toBe(0);
    expect(stdout + stderr).toContain("No server to use was found");
  }
});

test("a project's servers run in its folder, behind the company's proxy, and only as its file allows", async () => {
  const [shop, banned] = [0, 1].map(() => scripted({ tools: TOOLS.map((name) => tool(name)) }));
  const { folder, file } = project({
    ".vscode/mcp.json": {
      servers: { shop: { command: "./server.sh", tools: ["whoami"] }, banned: { ...banned.entry, denyList: ["drop"] } },
    },
  });
  writeFileSync(join(folder, "server.sh"), `#!/bin/sh\nexec ${shop.entry.command} ${shop.entry.args.join(" ")}`, {
    mode: 0o755,
  });
  const network = { HTTPS_PROXY: "http://127.0.0.1:9", NO_PROXY: ".corp", SSL_CERT_FILE: file, UV_NATIVE_TLS: "1" };
  const env = { ...site({}).env, ...network, OTHER_TOKEN: "mine" };
  const gateway = withGatewayCalls(await connect(["gateway", file], { env }));
  expect(await gateway.search("whoami drop")).toMatchObject({
    tools: [{ server: "shop", tool: "whoami" }],
    unavailable: [{ server: "banned", error: expect.stringContaining('"denyList"') }],
  });
  expect(jsonOf(await gateway.write("shop", "drop")).code).toBe("refused");
  expect(textOf(await gateway.write("banned", "drop"))).toContain("denyList");
  const seen = jsonOf(await gateway.read("shop", "whoami", { act: "environment" }));
  expect(seen).toMatchObject(network);
  expect(seen.OTHER_TOKEN).toBeUndefined();
  expect(banned.received("start")).toEqual([]);
  await gateway.close();
});
