// Records on disk: restarts, other servers, the three ways out of a conflict, and undo that stops and goes on.
import { expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import { allPages, confirmed, range } from "../../../support/paging.ts";
import { tempFolder } from "../../../support/process.ts";
import { connect } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { startRedis } from "../../../support/redis.ts";
import { timesRun, useRedis } from "../../../support/world.ts";
import { stuckBullQueue } from "../diagnosis/support.ts";
import { withoutScripts } from "./support.ts";

const world = useRedis();
const call = (...args) => world.call(...args);
const undo = ({ undo_id }, more = {}) => call("redis_undo", { undo_id, ...more });
const sharedState = () => ["--state-dir", tempFolder("state")];
const fill = (count, value = (index) => `v${index}`) =>
  world.client.mset(range(count, (index) => [`k:${index}`, value(index)]).flat());

test("a record outlives its process, and holds only inside a later one's prefix", async () => {
  const state = sharedState();
  await world.client.mset("app:a", "1", "other:b", "2");
  const first = await world.open(state);
  const writes = [
    await first.call("redis_delete_key", { key: "other:b" }),
    await first.call("redis_delete_key", { key: "app:a" }),
  ];
  expect((await first.call("redis_undo")).records).toMatchObject([{ this_session: true }, { this_session: true }]);
  await first.close();
  const { call } = await world.open([...state, "--key-prefix", "app:"]);
  expect((await call("redis_undo")).records).toMatchObject([{ keys: ["app:a"], this_session: false }]);
  for (const more of [{}, { show: true }, { suffix: ":saved" }, { skip_changed: true }]) {
    expect((await call("redis_undo", { undo_id: writes[0].undo_id, ...more })).code).toBe("refused");
  }
  expect(await call("redis_undo", { undo_id: writes[1].undo_id })).toMatchObject({ ok: true, restored: 1 });
  expect(await world.client.keys("*")).toEqual(["app:a"]);
});

test("on a server that is not provably the same, undo and show ask first", async () => {
  const redis = await startRedis();
  await redis.client.set("k", "saved");
  const { call, close } = await connect(redis.flags);
  const { undo_id } = await call("redis_delete_key", { key: "k" });
  await redis.kill();
  await redis.start();
  for (const more of [{ show: true }, {}]) {
    const asked = await call("redis_undo", { undo_id, ...more });
    expect(asked).toMatchObject({ code: "confirmation_required", error: expect.stringContaining("provably") });
    expect(JSON.stringify(asked)).not.toContain('"saved"');
  }
  expect((await confirmed(call, "redis_undo", { undo_id, show: true })).saved).toMatchObject([{ value: "saved" }]);
  expect((await confirmed(call, "redis_undo", { undo_id })).restored).toBe(1);
  await Promise.all([close(), redis.stop()]);
});

test("after a conflict, skip_changed restores the rest and suffix the last", async () => {
  await fill(100);
  const deleted = await call("redis_delete_by_pattern", { pattern: "k:*" });
  await world.client.set("k:41", "theirs");
  expect(await undo(deleted)).toMatchObject({ code: "conflict", changed_keys: ["k:41"] });
  expect(await undo(deleted, { skip_changed: true })).toMatchObject({ restored: 99, skipped_keys: ["k:41"] });
  expect((await call("redis_undo")).records[0]).toMatchObject({ undo_id: deleted.undo_id, key_count: 1 });
  await world.client.set("k:41:a", "taken");
  expect((await undo(deleted, { suffix: ":a" })).code).toBe("conflict");
  expect(await undo(deleted, { suffix: ":b" })).toMatchObject({ restored: 1, keys: ["k:41:b"] });
  expect(await world.client.mget("k:41", "k:41:a", "k:41:b", "k:7")).toEqual(["theirs", "taken", "v41", "v7"]);
});

test("show pages through every saved element once, decoded and masked, and writes nothing", async () => {
  const { client } = world;
  const items = range(700, (index) => `item ${index}`);
  const text = range(9_000, (index) => `word${index}`).join(" ");
  await client
    .multi()
    .rpush("k:list", items)
    .sadd("k:set", items)
    .set("k:text", text)
    .xadd("k:stream", "*", "f", "v")
    .exec();
  await client.zunionstore("k:zset", 1, "k:set");
  await client.hset("k:hash", "password", "hunter2-hunter2", "packed", gzipSync("inside"));
  const { undo_id } = await call("redis_delete_by_pattern", { pattern: "k:*" });
  await client.config("RESETSTAT");
  const pages = await allPages(call, "redis_undo", { undo_id, show: true });
  const rowsOf = (key) => pages.flatMap(({ saved }) => saved).filter((row) => row.key === key);
  const valuesOf = (key) => rowsOf(key).flatMap(({ value }) => value);
  expect(valuesOf("k:list")).toEqual(items);
  expect(valuesOf("k:set").sort()).toEqual(items.toSorted());
  expect(valuesOf("k:zset")).toEqual(expect.arrayContaining(items.map((member) => ({ member, score: 1 }))));
  expect(valuesOf("k:text").join("")).toBe(text);
  expect(valuesOf("k:hash")).toEqual([{ password: expect.stringContaining("[masked:"), packed: "inside" }]);
  expect(rowsOf("k:stream")).toMatchObject([{ type: "stream", bytes: expect.any(Number), shown: false }]);
  expect(await client.info("commandstats")).not.toMatch(/cmdstat_(eval|restore|multi)/);
});

test("ten pattern deletes of large keys, with no cursor, can all be undone", async () => {
  await fill(200, () => crypto.getRandomValues(Buffer.alloc(20_000)));
  const before = await world.client.getBuffer("k:199");
  const pages = [];
  while (await world.client.dbsize()) pages.push(await call("redis_delete_by_pattern", { pattern: "k:*", limit: 20 }));
  for (const page of pages) expect((await undo(page)).restored).toBe(page.deleted);
  expect([await world.client.dbsize(), await world.client.getBuffer("k:199")]).toEqual([200, before]);
});

test("an undo goes in small pieces, and goes on after its link was cut", async () => {
  await fill(40, () => crypto.getRandomValues(Buffer.alloc(120_000)));
  const proxy = await startProxy(world.redis.port);
  const { call, close } = await connect(proxy.flags);
  const { undo_id } = await call("redis_delete_by_pattern", { pattern: "k:*" });
  let [sent, unanswered, most] = [0, 0, 0];
  proxy.onRequest = (chunk, link) => {
    sent += chunk.length;
    unanswered += chunk.length;
    most = Math.max(most, unanswered);
    link.upstream.write(chunk);
    if (sent > 2_500_000 && sent - chunk.length <= 2_500_000) link.cut();
  };
  proxy.onReply = (chunk, link) => {
    unanswered = 0;
    link.client.write(chunk);
  };
  expect(await call("redis_undo", { undo_id })).toMatchObject({
    code: "outcome_unknown",
    hint: expect.stringContaining("again"),
  });
  expect(await world.client.dbsize()).toBeWithin(1, 40);
  expect((await call("redis_undo", { undo_id })).ok).toBe(true);
  expect([await world.client.dbsize(), most < 1_300_000]).toEqual([40, true]);
  await close();
});

test("an undo that meets maxmemory keeps its record, and works once there is room", async () => {
  await fill(3);
  await world.client.config("SET", "maxmemory", "1");
  const deleted = await call("redis_delete_by_pattern", { pattern: "k:*" });
  const failed = await undo(deleted);
  await world.client.config("SET", "maxmemory", "0");
  expect([failed.error, failed.hint]).toEqual([
    expect.stringContaining("record is kept"),
    expect.stringContaining("room"),
  ]);
  expect((await undo(deleted)).restored).toBe(3);
});

test("a key keeps its access frequency", async () => {
  const { client } = world;
  await client.config("SET", "maxmemory-policy", "allkeys-lfu");
  await client.set("k", "v");
  const dump = await client.dumpBuffer("k");
  for (const product of [world.product, await world.open(await withoutScripts(client))]) {
    await client.restore("k", 0, dump, "REPLACE", "FREQ", 69);
    const { undo_id } = await product.call("redis_delete_key", { key: "k" });
    await product.call("redis_undo", { undo_id });
    expect(await client.object("FREQ", "k")).toBeWithin(67, 73);
  }
  await client.config("SET", "maxmemory-policy", "noeviction");
});

test("undoing a pop whose reply was lost asks first, and doubles nothing", async () => {
  for (const isDelivered of [true, false]) {
    await world.client.multi().del("q").rpush("q", "a", "a", "b").exec();
    const proxy = await startProxy(world.redis.port, {
      onRequest(chunk, link) {
        if (isDelivered || !chunk.includes("LPOP")) link.upstream.write(chunk);
        if (chunk.includes("LPOP")) link.cut();
      },
    });
    const { call, close } = await connect(proxy.flags);
    const { code, undo_id } = await call("redis_execute", { command: "LPOP q" });
    expect([code, (await call("redis_undo")).records[0].pending]).toEqual(["outcome_unknown", true]);
    expect((await call("redis_undo", { undo_id })).code).toBe("confirmation_required");
    expect((await confirmed(call, "redis_undo", { undo_id })).ok).toBe(true);
    expect(await world.client.lrange("q", 0, -1)).toEqual(["a", "a", "b"]);
    await close();
  }
});

test("two processes that undo one record at once put an element back once", async () => {
  const state = sharedState();
  await world.client.rpush("q", "a", "b");
  const writer = await world.open(state);
  const { undo_id } = await writer.call("redis_execute", { command: "LPOP q" });
  await writer.close();
  const products = await Promise.all([world.open(state), world.open(state)]);
  const results = await Promise.all(products.map(({ call }) => call("redis_undo", { undo_id })));
  expect([results.filter(({ ok }) => ok).length, await world.client.lrange("q", 0, -1)]).toEqual([1, ["a", "b"]]);
});

test("a token whose preview said undoable asks again once the record cannot be saved", async () => {
  const { call } = await world.open(["--undo-max-bytes", "1048576"]);
  await fill(2, () => Buffer.from(crypto.getRandomValues(Buffer.alloc(450_000)).toString("base64")));
  const offered = await call("preview_write", { tool: "redis_delete_key", arguments: { key: "k:0" } });
  expect((await call("redis_delete_key", { key: "k:1" })).undo_id).toBeString();
  const again = await call("redis_delete_key", { key: "k:0", confirmation_token: offered.confirmation_token });
  expect([offered.preview.undoable, again.preview.no_undo]).toEqual([true, expect.stringContaining("undo.max-bytes")]);
  expect(await world.client.exists("k:0")).toBe(1);
});

test("a preview sends no write command, masks what it shows, and warns of an expiry that stalls", async () => {
  await world.client.eval("for i = 1, 60000 do redis.call('HSET', KEYS[1], i, string.rep('x', 30)) end", 1, "large");
  await world.client.config("RESETSTAT");
  const { call } = await world.open();
  const previewOf = async (command) =>
    (await call("preview_write", { tool: "redis_execute", arguments: { command } })).preview;
  expect((await previewOf("EXPIRE large 1")).stall_warning).toContain("lazyfree-lazy-expire");
  for (const command of ["HSET user password hunter2-hunter2", "HSETNX user password hunter2-hunter2"]) {
    expect(JSON.stringify(await previewOf(command))).not.toContain("hunter2");
  }
  expect(await world.client.info("commandstats")).not.toMatch(/cmdstat_(set|unlink|restore|p?expire|pexpireat|hset):/);
});

test("the jobs that a repair removed can be shown, and copied aside", async () => {
  await stuckBullQueue(world.redis.port);
  const job = await world.client.hgetall("bull:emails:21");
  const removal = { key: "emails", action: "remove", state: "failed", ids: ["21"] };
  const removed = await confirmed(call, "redis_repair_queue", removal);
  expect((await undo(removed, { show: true })).saved).toContainEqual(
    expect.objectContaining({ key: "bull:emails:21", value: expect.objectContaining({ name: job.name }) }),
  );
  expect((await undo(removed, { suffix: ":saved" })).ok).toBe(true);
  expect(await world.client.hgetall("bull:emails:21:saved")).toEqual(job);
});

test("a key that others have made large since is a conflict without being dumped", async () => {
  await fill(2);
  const writes = [
    await call("redis_delete_key", { key: "k:0" }),
    await call("redis_set_string", { key: "k:1", value: "mine" }),
  ];
  await fill(2, () => "x".repeat(3_000_000));
  await world.client.config("RESETSTAT");
  for (const written of writes) expect((await undo(written)).code).toBe("conflict");
  expect(await timesRun(world.client, "dump")).toBe(0);
});
