import { expect, test } from "bun:test";
import { tempFolder, until } from "../../../support/process.ts";
import { connect } from "../../../support/product.ts";
import { alarms, confirmed, fill, findingOf, forgetSetUp, withRedis } from "./support.ts";

const together = test.concurrent;
const RATES = { checks: ["commands", "latency", "eviction", "memory"] };
const QUIET = ["slowlog-log-slower-than 5000000"];
const namesIn = ({ overview }) => overview.most_expensive_commands.map(({ command }) => command);
const pages = (client, keys) => fill(client, keys, `r('SET', 'page:' .. i, '{"n":"' .. string.rep('x', 200) .. '"}')`);
const FIND = { pattern: "page:*", where: [{ path: "n", op: "eq", value: "y" }] };

together("what searches, jobs and their undo sent is not the application's, also for the next process", () => {
  const flags = ["--state-dir", tempFolder("state")];
  return withRedis({ config: QUIET, flags }, async ({ client, call, redis, close }) => {
    await pages(client, 6_000);
    await forgetSetUp(client);
    for (let round = 0; round < 30; round++) await client.get("page:1");
    await call("redis_find", FIND);
    await confirmed(call, "redis_bulk", { action: "expire", pattern: "page:*", ttl_seconds: 9_000 });
    await confirmed(call, "redis_bulk", {
      action: "rename",
      pattern: "page:1*",
      from_prefix: "page:",
      to_prefix: "old:",
    });
    const { undo_id } = await confirmed(call, "redis_bulk", { action: "delete", pattern: "page:2*" });
    await confirmed(call, "redis_undo", { undo_id });
    await close();
    const next = await connect([...redis.flags, ...flags]);
    const result = await next.call("redis_diagnose", RATES);
    expect(result.overview.most_expensive_commands).toMatchObject([{ command: "get", calls: 30 }]);
    expect(alarms(result)).toEqual([]);

    await forgetSetUp(client);
    for (let round = 0; round < 40; round++) await client.pexpireat("page:3", Date.now() + 1e7);
    expect(namesIn(await next.call("redis_diagnose", RATES))).toEqual(["pexpireat"]);
    await next.close();
  });
});

together("a job that runs beside a diagnosis is in none of its rates", () =>
  withRedis({ config: [...QUIET, "maxmemory 20mb"] }, async ({ client, call }) => {
    await pages(client, 30_000);
    await forgetSetUp(client);
    const job = { action: "expire", pattern: "page:*", ttl_seconds: 9_000, keys_per_second: 5_000 };
    const running = confirmed(call, "redis_bulk", job);
    await until(async () => !(await client.info("keyspace")).includes("expires=0"), "the job to start");
    const result = await call("redis_diagnose", RATES);
    expect([alarms(result), namesIn(result)]).toEqual([[], []]);
    expect(result.overview.commands_per_second).toBeLessThan(20);
    await running;
  }),
);

together("a poor hit rate is still found after a search has read every key", () =>
  withRedis({ config: QUIET }, async ({ client, call }) => {
    await pages(client, 20_000);
    await forgetSetUp(client);
    const used = Number(/used_memory:(\d+)/.exec(await client.info("memory"))[1]);
    await client.config("SET", "maxmemory-policy", "allkeys-lru");
    await client.config("SET", "maxmemory", used - 100_000);
    await until(async () => !(await client.info("stats")).includes("evicted_keys:0"), "an eviction");
    await client.config("SET", "maxmemory", 0);
    await fill(client, 12_000, "r('GET', 'absent:' .. i)");
    await call("redis_find", FIND);
    const { evidence } = findingOf(await call("redis_diagnose", { checks: ["eviction"] }), /of lookups hit/);
    expect(evidence.hits).toBeLessThan(100);
  }),
);

together("the application's own costly script is still found beside ours", () =>
  withRedis({ config: QUIET }, async ({ client, call }) => {
    const slow = "local n = 0 for i = 1, 3e6 do n = n + i end";
    await client.set("a", 1);
    for (let round = 0; round < 25; round++) await client.eval(slow, 0);
    await call("redis_delete_key", { key: "a" });
    const result = await call("redis_diagnose", RATES);
    expect(findingOf(result, /EVAL took/).evidence.calls).toBe(25);
  }),
);

together("the memory that new TTLs take is no leak, and a run far from since_hours is named as such", () =>
  withRedis({ config: [...QUIET, "maxmemory 30mb"] }, async ({ client, call }) => {
    await pages(client, 30_000);
    const first = await call("redis_analyze_keyspace", { since_hours: 24, seconds: 60 });
    expect(first.notes.join()).toContain("No earlier run");
    await call("redis_diagnose", { checks: ["memory"] });
    await fill(client, 30_000, "r('EXPIRE', 'page:' .. i, 9000)");
    const { growth, findings, notes } = await call("redis_analyze_keyspace", { since_hours: 24, seconds: 60 });
    expect([growth.patterns, growth.total_bytes_before, findings]).toEqual([[], first.total_bytes, []]);
    expect(notes.join()).toContain("compares with the nearest");
    expect(alarms(await call("redis_diagnose", { checks: ["memory"] }))).toEqual([]);
  }),
);
