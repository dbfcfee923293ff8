import { expect, test } from "bun:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createServer } from "../../src/mcp/server.ts";
import { until } from "../support/process.ts";
import { productCommand, productEnv, runProduct } from "../support/product.ts";
import { useRedis } from "../support/world.ts";

const world = useRedis();
const metaOf = (version) => ({
  "io.modelcontextprotocol/protocolVersion": version,
  "io.modelcontextprotocol/clientCapabilities": {},
});
const request = (id, method, params = {}, version = "2026-07-28") => ({
  jsonrpc: "2.0",
  id,
  method,
  params: { ...params, _meta: metaOf(version) },
});

test.each([
  [{ pin: "2026-07-28" }, "2026-07-28"],
  ["auto", "2026-07-28"],
  ["legacy", "2025-11-25"],
])("a client in mode %j speaks %s, and lists, reads, writes and undoes", async (mode, version) => {
  const [command, ...args] = [...productCommand(), ...world.redis.flags];
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport({ command, args, env: productEnv(), stderr: "ignore" }));
  const call = async (name, given) => JSON.parse((await client.callTool({ name, arguments: given })).content[0].text);
  try {
    expect([client.getNegotiatedProtocolVersion(), client.getServerVersion().name]).toEqual([version, "mcp-redis"]);
    expect(client.getInstructions()).toBe(world.product.client.getInstructions());
    expect((await client.listTools()).tools).toEqual((await world.product.client.listTools()).tools);
    await world.client.set("k", "old");
    expect((await call("redis_get_value", { key: "k" })).value).toBe("old");
    const { undo_id } = await call("redis_set_string", { key: "k", value: "new" });
    expect(await world.client.get("k")).toBe("new");
    expect(await call("redis_undo", { undo_id })).toMatchObject({ ok: true });
    expect(await world.client.get("k")).toBe("old");
  } finally {
    await client.close();
  }
});

test("an unknown version is refused with the one that is spoken, and nothing is run", async () => {
  const write = { name: "redis_set_string", arguments: { key: "k", value: "v" } };
  const stdin = JSON.stringify(request(1, "tools/call", write, "2099-01-01"));
  expect(JSON.parse((await runProduct(world.redis.flags, { stdin })).stdout).error).toMatchObject({
    code: -32022,
    data: { supported: ["2026-07-28"], requested: "2099-01-01" },
  });
  expect(await world.client.dbsize()).toBe(0);
});

test("a changed list is told only to the subscriptions that asked for it, until they are cancelled", async () => {
  const sent = [];
  const transport = { start: async () => {}, send: async (message) => void sent.push(message), close: async () => {} };
  let notify;
  const capabilities = { tools: { listChanged: true }, prompts: { listChanged: true } };
  const open = (given) => {
    notify = given;
    return { instructions: "", capabilities, handlers: {}, close() {} };
  };
  await createServer(open, true).connect(transport);
  const notifications = { toolsListChanged: true, resourcesListChanged: true };
  for (const id of [1, 2]) transport.onmessage(request(id, "subscriptions/listen", { notifications }));
  await until(() => sent.length === 2);
  transport.onmessage({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
  await Bun.sleep(0);
  for (const list of ["prompts", "tools"]) notify(`notifications/${list}/list_changed`);
  await until(() => sent.length > 2);
  const on = (id) => ({ "io.modelcontextprotocol/subscriptionId": id });
  expect(sent.map(({ method, params }) => [method, params])).toEqual([
    ["notifications/subscriptions/acknowledged", { _meta: on(1), notifications: { toolsListChanged: true } }],
    ["notifications/subscriptions/acknowledged", { _meta: on(2), notifications: { toolsListChanged: true } }],
    ["notifications/tools/list_changed", { _meta: on(2) }],
  ]);
});
