// The product as it is installed: the binary alone in its folder, with an empty PATH, driven by the SDK's client.
import { expect, test } from "bun:test";
import { allPages, distinctSorted, range } from "./support/paging.ts";
import { startProcess, until } from "./support/process.ts";
import { productCommand } from "./support/product.ts";
import { settingsFile } from "./support/settings.ts";
import { useRedis } from "./support/world.ts";

const world = useRedis();
const call = (...args) => world.call(...args);
const WRITE_TOOLS = /set_|add_to|delete|rename|expire|repair|bulk|undo|preview/;

test("it waits for a client, says nothing on stdout, and logs where its settings came from", async () => {
  const file = settingsFile(`redis:\n  port: ${world.redis.port}\n`);
  const child = startProcess([...productCommand(), "--config", file], {
    stdin: "pipe",
    stdout: "pipe",
    stderr: "pipe",
    env: { PATH: "" },
  });
  const { value } = await child.stderr.getReader().read();
  expect(Buffer.from(value).toString()).toContain(`settings: ${file}`);
  await Bun.sleep(200);
  expect(child.exitCode).toBeNull();
  child.stdin.end();
  expect([await child.stdout.text(), await child.exited]).toEqual(["", 0]);
});

test("health gives PONG and the version, and info its sections", async () => {
  const version = /(?:valkey|redis)_version:(\S+)(?![\s\S]*valkey_version)/.exec(await world.client.info())[1];
  expect(await call("redis_health")).toMatchObject({
    ok: true,
    tool: "redis_health",
    ping: "PONG",
    version,
    target: `127.0.0.1:${world.redis.port}`,
  });
  expect((await call("redis_info")).sections.server.tcp_port).toBe(String(world.redis.port));
  expect((await call("redis_info", { section: "nonsense" })).code).toBe("invalid_arguments");
});

test("a large database pages to its end", async () => {
  const keys = range(5_000, (index) => `user:${index}`);
  await world.client.mset(keys.flatMap((key) => [key, ""]));
  const pages = await allPages(call, "redis_scan_keys", { count: 200 });
  expect(distinctSorted(pages.flatMap((page) => page.keys))).toEqual(keys.sort());
  expect(pages.map((page) => page.finished).lastIndexOf(false)).toBe(pages.length - 2);
});

test("a missing key, a long value and a large hash are each marked", async () => {
  await world.client.set("long", "x".repeat(5_000));
  await world.client.hset("large", range(2_000, (index) => [`f${index}`, "v"]).flat());
  expect((await call("redis_describe_key", { key: "missing" })).exists).toBe(false);
  expect(await call("redis_get_value", { key: "long" })).toMatchObject({
    value_truncated: true,
    value_original_length: 5_000,
  });
  expect(await call("redis_get_value", { key: "large" })).toMatchObject({
    degraded: true,
    finished: false,
    hint: expect.any(String),
  });
});

test("each typed write lands with its TTL, in the database that it names", async () => {
  const writes = {
    redis_set_string: { value: "v" },
    redis_set_hash: { fields: [{ field: "f", value: "v" }] },
    redis_set_list: { values: ["v"] },
    redis_set_zset: { members: [{ member: "m", score: 1 }] },
    redis_add_to_stream: { fields: { f: "v" } },
  };
  for (const [tool, args] of Object.entries(writes)) {
    expect(await call(tool, { key: tool, ...args, ttl_seconds: 60, db: 3 })).toMatchObject({ ok: true, db: 3 });
    expect((await call("redis_describe_key", { key: tool, db: 3 })).ttl_seconds).toBeWithin(55, 61);
  }
  expect(await world.client.dbsize()).toBe(0);
  expect((await call("redis_get_value", { key: "k", db: 16 })).code).toBe("refused");
});

test("5,000 keys go in pages of at most 100", async () => {
  await world.client.mset(range(10_000, (index) => [`${index % 2 ? "tmp" : "keep"}:${index}`, ""]).flat());
  const pages = await allPages(call, "redis_delete_by_pattern", { pattern: "tmp:*" });
  expect(Math.max(...pages.map((page) => page.deleted))).toBe(100);
  expect(pages.length).toBeLessThanOrEqual(51);
  expect([await world.client.dbsize(), await world.client.keys("tmp:*")]).toEqual([5_000, []]);
  expect((await call("redis_delete_by_pattern", { pattern: "" })).code).toBe("refused");
});

test("dangerous commands are refused", async () => {
  await world.client.set("kept", "1");
  for (const command of ["SHUTDOWN NOSAVE", "FLUSHALL", "KEYS *"])
    expect((await call("redis_execute", { command })).code).toBe("refused");
  expect(await world.client.get("kept")).toBe("1");
});

test("read-only mode neither lists nor runs a write", async () => {
  const { client, call } = await world.open(["--read-only"]);
  const { tools } = await client.listTools();
  const asking = tools.filter(({ name, annotations }) => WRITE_TOOLS.test(name) || !annotations.readOnlyHint);
  expect(asking.map(({ name }) => name)).toEqual(["reveal_secret"]);
  await expect(call("redis_set_string", { key: "k", value: "v" })).rejects.toThrow("read-only");
  expect((await call("redis_execute", { command: "SET k v" })).code).toBe("refused");
  expect((await call("redis_execute", { command: "EXISTS k" })).reply).toBe(0);
});

test.each(["SIGINT", "SIGTERM"])("%s ends it with its connections closed", async (signal) => {
  const clients = async () => (await world.client.client("LIST")).trim().split("\n").length;
  const before = await clients();
  const { call, pid } = await world.open();
  await call("redis_set_string", { key: "k", value: "v" });
  expect(await clients()).toBeGreaterThan(before);
  process.kill(pid, signal);
  await until(async () => (await clients()) <= before, "the connections to close", 2_000);
});

test("the tool list is small, flat and honest", async () => {
  const { client } = await world.open(["--production"]);
  const { tools } = await client.listTools();
  expect(JSON.stringify({ tools }).length).toBeLessThan(19_800);
  expect(JSON.stringify(tools)).not.toMatch(/"(anyOf|oneOf|allOf|\$ref|\$schema|additionalProperties|outputSchema)"/);
  function checkFlat({ type, items, properties = {} }) {
    expect([typeof type, type === "array"]).toEqual(["string", items !== undefined]);
    for (const inner of [...Object.values(properties), ...(items ? [items] : [])]) checkFlat(inner);
  }
  for (const { name, inputSchema, annotations } of tools) {
    checkFlat(inputSchema);
    const changes =
      name !== "preview_write" && (WRITE_TOOLS.test(name) || /execute|use_connection|reveal_secret/.test(name));
    expect([name, annotations.readOnlyHint]).toEqual([name, !changes]);
  }
  expect(client.getInstructions()).toContain("undo_id");
});

test("with a prefix, no typed tool reads, lists or writes outside it", async () => {
  const { call } = await world.open(["--key-prefix", "a[1]*:,b:"]);
  await world.client.mset("a[1]*:in", "needle", "b:in", "needle", "a1x:secret", "needle", "secret", "needle");
  for (const args of [{}, { pattern: "*e*" }, { pattern: "?*", value_contains: "needle" }]) {
    expect(JSON.stringify(await call("redis_scan_keys", args))).not.toContain("secret");
  }
  expect((await call("redis_scan_keys")).keys.sort()).toEqual(["a[1]*:in", "b:in"]);
  const outside = [
    ["redis_get_value", { key: "secret" }],
    ["redis_describe_key", { key_base64: btoa("secret") }],
    ["redis_scan_keys", { pattern: "secret*" }],
    ["redis_set_string", { key: "secret", value: "" }],
    ["redis_set_json", { key: "secret", path: "", value: "1" }],
    ["redis_delete_key", { key: "secret" }],
    ["redis_rename_key", { key: "b:in", new_key: "out" }],
    ["redis_expire_by_pattern", { pattern: "secret*", ttl_seconds: 1 }],
    ["preview_write", { tool: "redis_set_hash", arguments: { key: "secret", fields: { f: "v" } } }],
  ];
  for (const [tool, args] of outside) expect([tool, (await call(tool, args)).code]).toEqual([tool, "refused"]);
  const { confirmation_token } = await call("redis_delete_by_pattern", { pattern: "*" });
  expect((await call("redis_delete_by_pattern", { pattern: "*", confirmation_token })).deleted).toBe(2);
  expect((await world.client.keys("*")).sort()).toEqual(["a1x:secret", "secret"]);
});
