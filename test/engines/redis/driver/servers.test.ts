import { expect, test } from "bun:test";
import { commandReader } from "../../../support/mock-redis.ts";
import { allPages, confirmed, range } from "../../../support/paging.ts";
import { freePort, until } from "../../../support/process.ts";
import { connect } from "../../../support/product.ts";
import { startProxy, startSlowLink } from "../../../support/proxy.ts";
import { startRedis } from "../../../support/redis.ts";
import { startEnvoyMock } from "../../../support/relatives.ts";
import { startCluster } from "../../../support/topologies.ts";
import { timesRun, useRedis } from "../../../support/world.ts";

const world = useRedis();

test("every connection carries our name, also for a user who may not run CLIENT", async () => {
  await world.client.acl("SETUSER", "quiet", "on", ">quiet-secret", "~*", "+@all", "-client");
  const { call } = await world.open(["--username", "quiet", "--password", "quiet-secret"]);
  await call("redis_set_string", { key: "k", value: "v" });
  const own = (await world.client.client("LIST")).split("\n").filter((line) => line.includes("user=quiet"));
  expect(own.map((line) => / name=(\S*)/.exec(line)[1])).toEqual(["mcp-redis", "mcp-redis"]);
});

test("a server without HELLO gets the name too, and its databases work", async () => {
  const redis = await startRedis({ config: ['rename-command hello ""', 'rename-command info ""'] });
  const { call, close } = await connect(redis.flags);
  expect((await call("redis_get_value", { key: "k", db: 3 })).exists).toBe(false);
  expect(await redis.client.client("LIST")).toMatch(/name=mcp-redis .* db=3 /);
  await Promise.all([close(), redis.stop()]);
});

test("connecting costs one round trip before the first read, and two before the first write", async () => {
  await world.client.acl("SETUSER", "far", "on", ">far-secret", "~*", "+@all");
  await world.client.set("k", "v");
  const link = await startSlowLink(world.redis.port);
  for (const [tool, args, extra] of [
    ["redis_get_value", { key: "k" }, 1],
    ["redis_set_string", { key: "k", value: "v" }, 2],
  ]) {
    const { call, close } = await connect([...link.flags, "--username", "far", "--password", "far-secret"]);
    const trips = () => link.tripsOf(async () => expect((await call(tool, args)).ok).toBe(true));
    const first = await trips();
    expect(first - (await trips())).toBeLessThanOrEqual(extra);
    await close();
  }
});

test("a wrong password never lets a read or a write run as the default user", async () => {
  await world.client.set("k", "kept");
  const { call } = await world.open(["--username", "nobody", "--password", "wrong-secret"]);
  for (const [tool, args] of [["redis_get_value"], ["redis_delete_key"], ["redis_set_string", { value: "v" }]])
    expect((await call(tool, { key: "k", ...args })).error).toContain("Cannot log in");
  expect(await world.client.get("k")).toBe("kept");
});

test("a preview as the first call sends no write command", async () => {
  const names = new Set();
  const read = commandReader(([name]) => names.add(name));
  const onRequest = (chunk, { upstream }) => {
    read(chunk);
    upstream.write(chunk);
  };
  const { call, close } = await connect((await startProxy(world.redis.port, { onRequest })).flags);
  await world.client.set("k", "v");
  expect((await call("preview_write", { tool: "redis_delete_key", arguments: { key: "k" } })).ok).toBe(true);
  const rows = await world.client.command("INFO", ...names);
  expect(rows.filter((row) => row?.[2].includes("write"))).toEqual([]);
  expect(names).toContain("DUMP");
  await close();
});

test.each(["-restore", "-restore -eval", "-@dangerous", "-@dangerous -eval"])(
  "a user with %s is asked before a key is lost",
  async (rules) => {
    await world.client.acl("SETUSER", "some", "reset", "on", ">some-secret", "~*", "+@all", ...rules.split(" "));
    await world.client.hset("k", "f", "v");
    const { call } = await world.open(["--username", "some", "--password", "some-secret"]);
    expect((await call("redis_delete_key", { key: "k" })).code).toBe("confirmation_required");
  },
);

test("a write that met maxclients leaves the next one normal", async () => {
  const redis = await startRedis();
  await redis.client.hset("k", "f", "v");
  const { call, close } = await connect(redis.flags);
  await call("redis_health");
  await redis.client.config("SET", "maxclients", 2);
  expect(await call("redis_delete_key", { key: "k" })).toMatchObject({
    code: "unavailable",
    error: expect.stringContaining("max number of clients"),
  });
  await redis.client.config("SET", "maxclients", 100);
  expect(await call("redis_delete_key", { key: "k" })).toMatchObject({ deleted: true, undo_id: expect.any(String) });
  expect(await timesRun(redis.client, "del")).toBe(0);
  await Promise.all([close(), redis.stop()]);
});

test("after an endpoint fails over, the next write connects anew, and reads follow it", async () => {
  const [old, next] = [await startRedis(), await startRedis()];
  const endpoint = await startProxy(old.port);
  const { call, close } = await connect(endpoint.flags);
  const write = (value) => call("redis_set_string", { key: "k", value });
  await Promise.all(range(4, () => write("before")));
  await old.client.replicaof("127.0.0.1", await freePort());
  endpoint.targetPort = next.port;
  expect((await write("during")).error).toContain("READONLY");
  expect((await write("after")).ok).toBe(true);
  expect([await next.client.get("k"), (await call("redis_get_value", { key: "k" })).value]).toEqual(["after", "after"]);
  await Promise.all([close(), old.stop(), next.stop()]);
});

test("a cursor is stale after a restart, also for a user who may not see the run id", async () => {
  const redis = await startRedis({
    config: ["appendonly yes", "appendfsync always", "user default on nopass ~* +@all -info"],
  });
  await redis.client.sadd(
    "set",
    range(2_000, (index) => `m${index}`),
  );
  const { call, close } = await connect(redis.flags);
  const page = (cursor) => call("redis_get_value", { key: "set", cursor });
  const { next_cursor: cursor } = await page((await page()).next_cursor);
  await redis.kill();
  await redis.start();
  expect((await page(cursor)).code).toBe("conflict");
  await Promise.all([close(), redis.stop()]);
});

test("a write whose SELECT is denied since the last one runs in no database", async () => {
  await world.client.acl("SETUSER", "moving", "on", ">moving-secret", "~*", "+@all");
  const { call } = await world.open(["--username", "moving", "--password", "moving-secret"]);
  const add = (db) => call("redis_execute", { command: "INCR n", db });
  expect([(await add(1)).reply, (await add(0)).reply]).toEqual([1, 1]);
  await world.client.acl("SETUSER", "moving", "-select");
  expect((await add(1)).error).toContain("NOPERM");
  expect([await world.client.get("n"), (await add(0)).reply]).toEqual(["1", 2]);
});

test("a database beyond the setting names it, and is read once it is raised", async () => {
  const redis = await startRedis({ config: ["databases 50"], client: { db: 30 } });
  await redis.client.set("k", "v");
  const [plain, raised] = [await connect(redis.flags), await connect([...redis.flags, "--databases", "50"])];
  expect((await plain.call("redis_get_value", { key: "k", db: 30 })).hint).toContain("setting databases");
  expect((await raised.call("redis_get_value", { key: "k", db: 30 })).value).toBe("v");
  await Promise.all([plain.close(), raised.close(), redis.stop()]);
});

test("a cluster of one node works, also behind a port forward, and has only db 0", async () => {
  const cluster = await startCluster({ size: 1, replicas: 0 });
  const forward = await startProxy(cluster.port);
  const { call, close } = await connect(forward.flags);
  expect((await call("redis_set_string", { key: "k", value: "v" })).ok).toBe(true);
  expect((await allPages(call, "redis_scan_keys", {})).flatMap((page) => page.keys)).toEqual(["k"]);
  expect(await call("redis_health")).toMatchObject({ topology: "cluster", target: `127.0.0.1:${forward.port}` });
  for (const tool of ["redis_get_value", "redis_delete_key"])
    expect((await call(tool, { key: "k", db: 1 })).code).toBe("refused");
  expect(await cluster.client.get("k")).toBe("v");
  await Promise.all([close(), cluster.stop()]);
});

test("behind Envoy no SELECT or MULTI is sent, a TTL stays as it was, and a scan of two shards is never finished", async () => {
  const envoy = await startEnvoyMock(2);
  const { call, close } = await connect(envoy.flags);
  await Promise.all(range(40, (index) => envoy.client.set(`k:${index}`, "v", "EX", 1_000)));
  for (const [tool, args] of [
    ["redis_get_value", { key: "k:1", db: 1 }],
    ["redis_delete_key", { key: "k:1", db: 1 }],
    ["redis_execute", { command: "COPY k:1 k:1 DB 1" }],
    ["redis_health", { db: 1 }],
  ])
    expect([tool, (await call(tool, args)).code]).toEqual([tool, "refused"]);
  const written = await confirmed(call, "redis_set_string", { key: "k:1", value: "new" });
  expect([written.ok, written.undo_id]).toEqual([true, undefined]);
  expect(await envoy.client.ttl("k:1")).toBeWithin(900, 1_001);
  expect(envoy.received.filter((name) => ["SELECT", "WATCH", "MULTI"].includes(name))).toEqual([]);

  for (const tool of ["redis_scan_keys", "redis_delete_by_pattern", "redis_analyze_keyspace"])
    expect((await call(tool, { pattern: "k:*" })).error).toContain("lacks a SCAN");
  const diagnosis = await call("redis_diagnose");
  expect([diagnosis.ok, /NaN|undefined/.test(JSON.stringify(diagnosis))]).toEqual([true, false]);
  await Promise.all([close(), envoy.stop()]);
});

test("a proxy that hangs up on some commands costs the reads beside them nothing", async () => {
  const onRequest = (chunk, link) =>
    /\n(HELLO|INFO|MEMORY|OBJECT|CLUSTER)\r/.test(chunk) ? link.cut() : link.upstream.write(chunk);
  const { call, close } = await connect((await startProxy(world.redis.port, { onRequest })).flags);
  await world.client.hset("hash", "f", "v");
  const tools = ["redis_get_value", "redis_describe_key"];
  const results = await Promise.all(range(20, (index) => call(tools[index % 2], { key: "hash" })));
  expect(results.map(({ length }) => length)).toEqual(range(20, () => 1));
  expect(await call("redis_info")).toMatchObject({ error: expect.stringContaining("lacks the command INFO") });
  await close();
});

test("a server that is busy when we first connect is not taken to lack anything", async () => {
  const redis = await startRedis({ config: ["lua-time-limit 1"] });
  await redis.client.hset("k", "f", "v");
  const runner = redis.client.duplicate().on("error", () => {});
  const script = runner.eval("while true do end", 0).catch(() => {});
  await until(() => redis.client.ping().then(() => false, Boolean));
  const { call, close } = await connect(redis.flags);
  expect((await call("redis_delete_key", { key: "k" })).code).toBe("unavailable");
  await redis.client.script("KILL");
  await script;
  expect((await call("redis_delete_key", { key: "k" })).undo_id).toBeString();
  runner.disconnect();
  await Promise.all([close(), redis.stop()]);
});
