import { expect, test } from "bun:test";
import { range } from "../../../support/paging.ts";
import { tempFolder, until } from "../../../support/process.ts";
import { connect, runProduct } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { plainClient, startRedis } from "../../../support/redis.ts";
import { settingsFile } from "../../../support/settings.ts";
import { keepDoing, useRedis } from "../../../support/world.ts";
import { digestOf, fillKeys, previewJob, runJob, toEnd, undoJob, WITH_DEBUG } from "./support.ts";

const world = useRedis([], WITH_DEBUG);
const call = (...args) => world.call(...args);
const DELETE = { action: "delete", pattern: "c:*" };
const SLOWLY = { ...DELETE, keys_per_second: 200 };
const runningJob = (ask) =>
  until(async () => (await ask("redis_job")).jobs.find((job) => job.state === "running" && job.done > 0));

async function fillTypes(client, prefix) {
  await client
    .pipeline()
    .hset(`${prefix}hash`, "a", "1", "b", "2")
    .rpush(`${prefix}list`, "x", "y")
    .sadd(`${prefix}set`, "m")
    .zadd(`${prefix}zset`, 1.5, "m")
    .xadd(`${prefix}stream`, "1-1", "f", "v")
    .set(Buffer.concat([Buffer.from(prefix), Buffer.from([0xff, 0])]), Buffer.from([0xfe]), "EX", 5_000)
    .exec();
}

test("a delete takes one preview and one approval, and one undo brings all of it back", async () => {
  await fillKeys(world.client, "c:page:", 12_000);
  await fillKeys(world.client, "keep:", 500);
  await fillKeys(world.client, "c:admin_settings:", 3);
  await fillTypes(world.client, "c:");
  const before = await digestOf(world.client);
  const { preview, approve } = await previewJob(call, DELETE);
  expect(preview).toMatchObject({ count: 12_009, undoable: true, sample_keys: expect.any(Array) });
  expect(preview.patterns.slice(0, 2)).toEqual([
    { pattern: "c:page:<n>", keys: 12_000 },
    { pattern: "c:admin_settings:<n>", keys: 3 },
  ]);
  expect(Math.min(preview.bytes, preview.undo_disk_bytes)).toBeGreaterThan(12_000 * 24);
  expect(await digestOf(world.client)).toEqual(before);

  const job = await toEnd(call, await approve());
  expect(job).toMatchObject({ ok: true, done: 12_009, skipped: 0, finished: true, state: "finished" });
  expect(await world.client.dbsize()).toBe(500);
  const undone = await undoJob(call, job);
  expect(undone).toMatchObject({ ok: true, done: 12_009, finished: true, job_id: expect.any(String) });
  expect(await digestOf(world.client)).toEqual(before);
  expect(JSON.stringify([preview, job, undone]).length).toBeLessThan(2_500);
});

test("expire spreads its TTLs and spares keys that have one, persist takes them away, and both are undone", async () => {
  const keys = await fillKeys(world.client, "c:", 2_000);
  await world.client.set("c:own", "v", "EX", 50_000);
  const before = await digestOf(world.client);
  const ttls = async () => (await world.client.pipeline(keys.map((key) => ["ttl", key])).exec()).map(([, ttl]) => ttl);
  const expired = await runJob(call, { action: "expire", pattern: "c:*", ttl_seconds: 10_000 });
  expect(expired).toMatchObject({ done: 2_000, skipped: 0, preview: { count: 2_000, jitter_seconds: 1_000 } });
  const spread = await ttls();
  expect([Math.min(...spread) > 9_900, Math.max(...spread) <= 11_000, new Set(spread).size > 500]).toEqual([
    true,
    true,
    true,
  ]);
  expect(await world.client.ttl("c:own")).toBeGreaterThan(49_000);

  const persisted = await runJob(call, { action: "persist", pattern: "c:*" });
  expect([persisted.done, new Set(await ttls())]).toEqual([2_001, new Set([-1])]);
  const all = await runJob(call, {
    action: "expire",
    pattern: "c:*",
    ttl_seconds: 900,
    jitter_seconds: 0,
    overwrite_ttl: true,
  });
  expect([all.done, Math.max(...(await ttls())) <= 900]).toEqual([2_001, true]);
  for (const job of [all, persisted, expired]) expect((await undoJob(call, job)).finished).toBe(true);
  expect(await digestOf(world.client)).toEqual(before);
});

test("keys that a job's TTL has removed come back with its undo", async () => {
  const keys = await fillKeys(world.client, "c:", 300);
  const job = await runJob(call, { action: "expire", pattern: "c:*", ttl_seconds: 1 });
  await until(async () => (await world.client.exists(keys)) === 0);
  await undoJob(call, job);
  expect([await world.client.mget(keys), await world.client.ttl("c:7")]).toEqual([keys, -1]);
});

test("rename overwrites nothing, and never takes a key that it made", async () => {
  await fillKeys(world.client, "c:", 9_000);
  await world.client.mset("x:1", "other", "x:new:1", "taken");
  const before = await digestOf(world.client);
  const job = await runJob(call, { action: "rename", pattern: "c:*", from_prefix: "c:", to_prefix: "c:v2:" });
  expect(job).toMatchObject({ done: 9_000, finished: true });
  expect([await world.client.get("c:v2:77"), await world.client.keys("c:v2:v2:*")]).toEqual(["c:77", []]);
  const blocked = await runJob(call, { action: "rename", pattern: "x:?", from_prefix: "x:", to_prefix: "x:new:" });
  expect(blocked).toMatchObject({ done: 0, skipped: 1, skipped_keys: [{ key: "x:1" }] });
  await undoJob(call, job);
  expect(await digestOf(world.client)).toEqual(before);
});

test("type and where narrow a job, and a value that stops matching is spared", async () => {
  await world.client.pipeline(range(600, (id) => ["hset", `u:${id}`, "plan", id % 3 ? "free" : "pro"])).exec();
  await world.client.set("u:json", '{"plan":"free"}');
  const args = { action: "delete", pattern: "u:*", type: "hash", where: [{ path: "/plan", op: "eq", value: "free" }] };
  const { preview, approve } = await previewJob(call, args);
  expect(preview.count).toBe(400);
  await world.client.hset("u:1", "plan", "pro");
  expect((await approve()).done).toBe(399);
  expect([await world.client.exists("u:0", "u:1", "u:json"), await world.client.dbsize()]).toEqual([3, 202]);
});

test("copy says what is new, the same and different, and replaces only when told to", async () => {
  await fillKeys(world.client, "c:", 100);
  await fillTypes(world.client, "c:");
  await world.client.rpush(
    "c:long",
    range(30_000, (at) => `item ${at} ${"x".repeat(40)}`),
  );
  const there = plainClient({ port: world.redis.port, db: 2 });
  await there.mset("c:1", "c:1", "c:2", "changed");
  const before = await digestOf(world.client);
  const args = { action: "copy", pattern: "c:*", to_db: 2 };
  const first = await runJob(call, args);
  expect(first).toMatchObject({ done: 105, skipped: 2, preview: { count: 107, new: 105, same: 1, different: 1 } });
  expect([await there.get("c:2"), await there.llen("c:long"), await there.dbsize()]).toEqual(["changed", 30_000, 107]);
  expect(await there.ttl(Buffer.from("c:\xff\0", "latin1"))).toBeGreaterThan(4_000);
  const second = await runJob(call, { ...args, pattern: "c:?", replace: true });
  expect([second.preview.same, await there.get("c:2")]).toEqual([9, "c:2"]);
  await there.pipeline().rename("c:long", "aside").set("c:long", "short", "EX", 9_000).exec();
  const large = await runJob(call, { ...args, pattern: "c:long", replace: true });
  expect(await there.llen("c:long")).toBe(30_000);
  await undoJob(call, large);
  expect([await there.get("c:long"), (await there.ttl("c:long")) > 8_000]).toEqual(["short", true]);
  await there.rename("aside", "c:long");
  for (const job of [second, first]) expect((await undoJob(call, job)).finished).toBe(true);
  expect(await digestOf(world.client)).toEqual(before);

  const inPlace = await runJob(call, { action: "copy", pattern: "c:*", to_prefix: "c:copy:" });
  expect([inPlace.done, await world.client.get("c:copy:c:5"), await world.client.dbsize()]).toEqual([107, "c:5", 214]);
  there.disconnect();
});

test("a copy between environments holds to both sides' guards", async () => {
  const other = await startRedis();
  const text = `redis: { port: ${other.port} }
environments:
  prod: { production: true, redis: { port: ${world.redis.port} } }
  frozen: { redis: { port: ${other.port}, read-only: true } }
  fenced: { redis: { port: ${other.port}, key-prefix: "app:" } }`;
  const { call, close } = await connect(["--config", settingsFile(text)]);
  await fillKeys(world.client, "c:", 50);
  const copy = { action: "copy", pattern: "c:*", to_environment: "default" };
  expect((await call("redis_bulk", { ...copy, to_environment: "prod" })).error).toContain("has not been chosen");
  await call("use_connection", { environment: "prod" });
  expect((await call("redis_bulk", copy)).error).toContain("locked");
  await call("use_connection", { environment: "prod", allowProdWrites: true });
  expect((await call("redis_bulk", { ...copy, to_environment: "frozen" })).error).toContain("read-only");
  expect((await call("redis_bulk", { ...copy, to_environment: "fenced" })).error).toContain("key prefix");
  const job = await runJob(call, copy);
  expect([job.done, job.undo_id, await other.client.dbsize()]).toEqual([50, expect.any(String), 50]);
  await call("use_connection", { environment: "default" });
  await undoJob(call, job);
  expect([await other.client.dbsize(), await world.client.dbsize()]).toEqual([0, 50]);
  await Promise.all([close(), other.stop()]);
});

test("a key too large to save is skipped and listed, unless undo is off", async () => {
  await fillKeys(world.client, "c:", 10);
  await world.client.setrange("c:large", 3_000_000, "x");
  const careful = await runJob(call, DELETE);
  expect(careful).toMatchObject({
    done: 10,
    skipped: 1,
    skipped_keys: [{ key: "c:large" }],
    preview: { too_large_to_save: 1 },
  });
  const blunt = await runJob(call, { ...DELETE, undo: false });
  expect(blunt).toMatchObject({
    done: 1,
    skipped: 0,
    preview: { undoable: false, no_undo: expect.stringContaining("nothing is saved") },
  });
  expect([blunt.undo_id, await world.client.dbsize()]).toEqual([undefined, 0]);
});

test("a job stays inside the key prefix and max-bulk-keys, and is hidden from another prefix", async () => {
  const state = ["--state-dir", tempFolder("state")];
  await fillKeys(world.client, "app:", 150);
  await fillKeys(world.client, "other:", 5);
  const all = { action: "delete", pattern: "*" };
  expect((await (await world.open(["--max-delete-keys", "120"])).call("redis_bulk", all)).error).toContain(
    "at most 120",
  );
  const fenced = await world.open(["--key-prefix", "app:", ...state]);
  expect((await fenced.call("redis_bulk", { ...all, pattern: "other:*" })).code).toBe("refused");
  const out = { action: "rename", pattern: "*", from_prefix: "app:", to_prefix: "out:" };
  expect((await fenced.call("redis_bulk", out)).code).toBe("refused");
  const { done, job_id } = await runJob(fenced.call, all);
  expect([done, await world.client.dbsize()]).toEqual([150, 5]);
  const stranger = await world.open(["--key-prefix", "other:", ...state]);
  expect([(await stranger.call("redis_job")).jobs, (await stranger.call("redis_job", { job_id })).ok]).toEqual([
    [],
    false,
  ]);
});

test.each([
  [{}, "action and pattern"],
  [{ ...DELETE, ttl_seconds: 60 }, "takes no ttl_seconds"],
  [{ action: "expire", pattern: "c:*" }, "needs ttl_seconds"],
  [{ action: "rename", pattern: "c:*", to_prefix: "d:" }, "needs from_prefix"],
  [{ action: "copy", pattern: "c:*" }, "onto themselves"],
  [{ ...DELETE, type: "hashmap" }, "type"],
  [{ job_id: "j_none" }, "no such job"],
])("%j is invalid", async (args, cause) => {
  expect(await call("redis_bulk", args)).toMatchObject({
    code: "invalid_arguments",
    error: expect.stringContaining(cause),
  });
});

test("a job stops at a tenth more keys than were previewed, and resumes under a new preview", async () => {
  await fillKeys(world.client, "c:", 100);
  const { approve } = await previewJob(call, DELETE);
  await fillKeys(world.client, "c:new:", 400);
  const stopped = await approve();
  expect(stopped).toMatchObject({
    state: "stopped",
    done: 110,
    finished: false,
    reason: expect.stringContaining("approval"),
  });
  const rest = await runJob(call, { job_id: stopped.job_id });
  expect(rest).toMatchObject({ done: 500, finished: true, undo_id: stopped.undo_id, preview: { count: 390 } });
  await undoJob(call, rest);
  expect(await world.client.dbsize()).toBe(500);
});

test("another process follows a job, cannot take it, stops it, and resumes it without doing a key twice", async () => {
  const state = ["--state-dir", tempFolder("state")];
  const keys = await fillKeys(world.client, "c:", 5_000);
  const [first, second] = await Promise.all([world.open(state), world.open(state)]);
  const running = (await previewJob(first.call, SLOWLY)).approve();
  const { job_id, undo_id } = await runningJob(second.call);
  expect((await second.call("redis_bulk", { job_id })).code).toBe("conflict");
  expect((await second.call("redis_undo", { undo_id })).code).toBe("conflict");
  const stopped = await second.call("redis_job", { job_id, stop: true });
  expect(await running).toMatchObject({ state: "stopped", done: stopped.done });
  const values = await world.client.mget(keys);
  const gone = keys.filter((_, at) => values[at] === null);
  expect(gone.length).toBe(stopped.done);

  await world.client.set(gone[0], "written again");
  expect(await runJob(second.call, { job_id, keys_per_second: 1_000_000 })).toMatchObject({
    done: 5_000,
    finished: true,
  });
  expect(await world.client.keys("*")).toEqual([gone[0]]);
  expect((await second.call("redis_undo", { undo_id })).code).toBe("conflict");
  expect(await undoJob(second.call, { undo_id }, { skip_changed: true })).toMatchObject({ done: 4_999, skipped: 1 });
  expect([await world.client.dbsize(), await world.client.get(gone[0])]).toEqual([5_000, "written again"]);
});

test("a job stops when production locks again, its call is cancelled, or its records reach their limit", async () => {
  await fillKeys(world.client, "c:", 9_000);
  const production = await world.open(["--production"]);
  await production.call("use_connection", { allowProdWrites: true });
  const running = (await previewJob(production.call, SLOWLY)).approve();
  await runningJob(production.call);
  await production.call("use_connection");
  expect(await running).toMatchObject({ state: "stopped", reason: expect.stringContaining("locked") });

  const cancel = new AbortController();
  (await previewJob(call, SLOWLY)).approve({ signal: cancel.signal }).catch(() => {});
  const { job_id } = await runningJob(call);
  cancel.abort();
  expect((await toEnd(call, { state: "running", job_id })).reason).toContain("cancelled");

  const left = await world.client.dbsize();
  const cramped = await world.open(["--undo-max-bytes", "150000"]);
  const job = await runJob(cramped.call, { ...DELETE, keys_per_second: 5_000 });
  expect(job).toMatchObject({ state: "stopped", reason: expect.stringContaining("undo.max-bytes") });
  expect([job.preview.warning, await world.client.dbsize()]).toEqual([
    expect.stringContaining("undo.max-bytes"),
    left - job.done,
  ]);
  await undoJob(cramped.call, job);
  expect(await world.client.dbsize()).toBe(left);
});

test("counters that never stand still are deleted with their last value saved, or listed", async () => {
  const keys = await fillKeys(world.client, "c:", 20);
  await world.client.mset(keys.flatMap((key) => [key, 0]));
  const counted = new Map(keys.map((key) => [key, 0]));
  const stop = keepDoing(async (turn) => {
    const key = keys[turn % keys.length];
    await world.client.incr(key);
    counted.set(key, counted.get(key) + 1);
  });
  const job = await runJob(call, DELETE);
  await stop();
  expect(job.done + job.skipped).toBe(20);
  await undoJob(call, job, { suffix: ":saved" });
  for (const key of keys) {
    const [now, saved] = await world.client.mget(key, `${key}:saved`);
    expect(Number(now) + Number(saved)).toBe(counted.get(key));
  }
});

test("a job waits for a replica that has fallen behind", async () => {
  const link = await startProxy(world.redis.port);
  await world.client.config("SET", "repl-diskless-sync-delay", "0");
  const replica = await startRedis({ config: [`replicaof 127.0.0.1 ${link.port}`] });
  await until(async () => (await world.client.info("replication")).includes("state=online"));
  await fillKeys(world.client, "c:", 20_000);
  await until(async () => (await replica.client.dbsize()) === 20_000);
  link.onReply = () => {};
  const running = (await previewJob(call, { ...DELETE, keys_per_second: 1_000 })).approve();
  const { job_id } = await runningJob(call);
  // At its own pace it would write a batch of 100 every tenth of a second.
  await until(
    async () => {
      const before = await world.client.dbsize();
      await Bun.sleep(600);
      return before > 0 && (await world.client.dbsize()) === before;
    },
    "the job to pause",
    15_000,
  );
  await call("redis_job", { job_id, stop: true });
  await Promise.all([running, replica.stop()]);
  link.stop();
});

test("on the command line a job needs --yes, and runs to its end", async () => {
  await fillKeys(world.client, "c:", 300);
  const run = (...flags) =>
    runProduct([
      "call",
      "redis_bulk",
      JSON.stringify({ ...DELETE, keys_per_second: 400 }),
      ...flags,
      ...world.redis.flags,
    ]);
  expect(await run()).toMatchObject({ code: 1, stdout: expect.stringContaining('"count":300') });
  const { code, stderr } = await run("--yes");
  expect([code, await world.client.dbsize()]).toEqual([0, 0]);
  expect(stderr).toMatch(/\[#*-*\] \d+% of 300 keys[\s\S]*"audit":"job"/);
});
