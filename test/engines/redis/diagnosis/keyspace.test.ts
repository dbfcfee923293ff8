import { expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import { connect } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { fill, fillShop, findingOf, stuckBullQueue, withRedis } from "./support.ts";

const TOOL = "redis_analyze_keyspace";
const byPattern = (result) => Object.fromEntries(result.patterns.map((row) => [row.pattern, row]));

test("counts, bytes, TTLs and fields are exact on a small keyspace, and growth is named", () =>
  withRedis({}, async ({ client, call }) => {
    expect(await call(TOOL)).toMatchObject({ total_keys: 0, patterns: [], biggest: [], finished: true });
    await fillShop(client, 0.02);
    await fill(client, 5_000, "r('ZADD', 'leaderboard', i, 'player' .. i)");
    for (const id of [1, 2]) await client.set(`blob:${id}`, gzipSync("x".repeat(500)));
    await client.set(Buffer.from([0xff, 0xfe]), "x".repeat(50_000));
    const result = await call(TOOL);
    const rows = byPattern(result);
    expect(result).toMatchObject({
      scanned: 6_004,
      total_keys: 6_004,
      estimated: false,
      finished: true,
      next_cursor: "0",
    });
    expect(rows["cache:product:<n>"]).toMatchObject({
      match: "cache:product:*",
      type: "string",
      keys: 1_800,
      no_ttl_keys: 1_800,
      format: "json",
      fields: { id: "number", price: "number", title: "string" },
    });
    expect(rows["session:<hash>"]).toMatchObject({ keys: 2_400, no_ttl_keys: 0 });
    expect(rows["cart:<n>"]).toMatchObject({ type: "list", keys: 500, no_ttl_keys: 166 });
    expect(rows["ratelimit:<ip>"].keys).toBe(300);
    const sizes = await Promise.all((await client.keys("user:*")).map((key) => client.memory("USAGE", key)));
    expect(rows["user:<n>:profile"]).toMatchObject({
      bytes: sizes.reduce((a, b) => a + b),
      fields: { name: "string", plan: "string", visits: "number" },
    });
    expect(result.biggest.slice(0, 2)).toMatchObject([
      { key: "leaderboard", type: "zset", length: 5_000, ttl_seconds: null },
      { key: { base64: "//4=" }, type: "string" },
    ]);
    expect(findingOf(result, /never expire/).evidence.match).toBe("cache:product:*");
    expect((await call(TOOL, { pattern: "blob:*" })).patterns).toMatchObject([{ keys: 2, format: "gzip" }]);

    await fill(client, 3_000, "r('SET', 'export:' .. i, string.rep('e', 1000))");
    const later = await call(TOOL);
    expect(later.growth.patterns).toEqual([
      { pattern: "export:<n>", keys: 3_000, bytes: byPattern(later)["export:<n>"].bytes },
    ]);
    expect(findingOf(later, /grew by/).evidence.pattern).toBe("export:<n>");
    expect(JSON.stringify(later).length).toBeLessThan(8_000);
  }));

test("advice to expire a pattern warns when its glob would take in another", () =>
  withRedis({}, async ({ client, call }) => {
    await fill(
      client,
      2_000,
      "r('SET', 'session:' .. i, string.rep('x', 1000)) r('SET', 'session:' .. i .. ':orders', 1)",
    );
    expect(findingOf(await call(TOOL), /never expire/)).toMatchObject({
      evidence: { pattern: "session:<n>", also_matches: ["session:<n>:orders"] },
      next: expect.stringContaining("Do not pass"),
    });
  }));

test("the keys of the bullmq package are told apart", () =>
  withRedis({}, async ({ redis, call }) => {
    await stuckBullQueue(redis.port);
    const rows = byPattern(await call(TOOL));
    expect(rows["bull:emails:<n>"]).toMatchObject({
      type: "hash",
      keys: 68,
      fields: { data: "json", timestamp: "number" },
    });
    expect(rows["bull:emails:events"].type).toBe("stream");
    expect(rows["bull:emails:wait"].type).toBe("list");
  }));

test("a large keyspace is estimated, reports progress, can be cancelled, and is finished by cursor", () =>
  withRedis({}, async ({ client, call, redis }) => {
    await fill(client, 45_000, "r('SET', 'a:' .. i, 'x') r('SET', 'b:' .. i, 'x', 'EX', 1000)");
    // A link that is slow on any machine, so that one second cannot be enough.
    let queue = Promise.resolve();
    const proxy = await startProxy(redis.port, {
      onReply(chunk, link) {
        const due = Bun.sleep(100);
        queue = queue.then(() => due).then(() => void link.client.write(chunk));
      },
    });
    const slow = await connect(proxy.flags);
    const reports = [];
    const first = await slow.call(TOOL, { seconds: 1 }, { onprogress: (report) => reports.push(report) });
    expect(first).toMatchObject({ finished: false, estimated: true, total_keys: 90_000 });
    expect(reports[0].total).toBe(90_000);
    for (const row of first.patterns) expect(Math.abs(row.keys / 45_000 - 1)).toBeLessThan(0.1);
    const narrow = await slow.call(TOOL, { seconds: 1, pattern: "b:*" });
    expect(Math.abs(narrow.total_keys / 45_000 - 1)).toBeLessThan(0.1);
    expect((await slow.call(TOOL, { cursor: first.next_cursor, pattern: "b:*" })).code).toBe("invalid_arguments");
    expect((await call(TOOL, { cursor: first.next_cursor })).code).toBe("conflict");

    const cancel = new AbortController();
    const input = { cursor: first.next_cursor, seconds: 60 };
    await slow.call(TOOL, input, { signal: cancel.signal, onprogress: () => cancel.abort() }).catch(() => {});
    const scans = async () => Number(/cmdstat_scan:calls=(\d+)/.exec(await client.info("commandstats"))[1]);
    await Bun.sleep(500);
    const stoppedAt = await scans();
    await Bun.sleep(200);
    expect(await scans()).toBe(stoppedAt);

    proxy.onReply = undefined;
    for (const last of await Promise.all([slow.call(TOOL, input), slow.call(TOOL, input)])) {
      expect(last).toMatchObject({ finished: true, estimated: false, scanned: 90_000 });
      expect(byPattern(last)).toMatchObject({
        "a:<n>": { keys: 45_000, no_ttl_keys: 45_000 },
        "b:<n>": { keys: 45_000, no_ttl_keys: 0 },
      });
    }
    expect(await scans()).toBeGreaterThan(stoppedAt);
    await slow.close();
    proxy.stop();
  }));

test("it stays inside the key prefixes", () =>
  withRedis({ flags: ["--key-prefix", "app:,job:"] }, async ({ client, call }) => {
    await fill(
      client,
      50,
      "r('SET', 'app:' .. i, 1) r('SET', 'job:' .. i, 1) r('SET', 'secret:' .. i, string.rep('x', 999))",
    );
    const result = await call(TOOL);
    expect(result.total_keys).toBe(100);
    expect(JSON.stringify(result)).not.toContain("secret");
    expect((await call(TOOL, { pattern: "secret:*" })).code).toBe("refused");
  }));

test("without MEMORY USAGE, streams or HELLO, sizes come from lengths and say so", () =>
  withRedis(
    { config: ["MEMORY", "HELLO", "XINFO", "HRANDFIELD"].map((name) => `rename-command ${name} ""`) },
    async ({ client, call }) => {
      await fill(client, 2_500, "r('SET', 'page:' .. i, string.rep('x', 1000)) r('HSET', 'all', i, i)");
      const result = await call(TOOL);
      expect(result).toMatchObject({
        finished: true,
        estimated: true,
        notes: [expect.stringContaining("MEMORY USAGE")],
      });
      expect(result.patterns[0]).toMatchObject({ pattern: "page:<n>", keys: 2_500, no_ttl_keys: 2_500 });
      expect(result.patterns[0].bytes / 2_500_000).toBeWithin(1, 1.2);
      expect(result.biggest[0]).toMatchObject({ key: "all", length: 2_500 });
      expect(findingOf(await call("redis_diagnose"), /never expire/).evidence.pattern).toBe("page:<n>");
    },
  ));

test("a user who may read only some keys gets those, with real sizes", () =>
  withRedis(
    {
      config: ["user app on >secret-word ~app:* +@read +@connection +info"],
      flags: ["--username", "app", "--password", "secret-word"],
    },
    async ({ client, call }) => {
      await fill(client, 20, "r('SET', 'app:' .. i, 1) r('SET', 'other:' .. i, 1)");
      expect(await call(TOOL)).toMatchObject({ estimated: false, patterns: [{ pattern: "app:<n>", keys: 20 }] });
    },
  ));

/** On a connection of its own, whose input buffer would otherwise stay and count as data. */
async function addHuge(client, ...command) {
  const writer = client.duplicate();
  await writer.call(...command, Buffer.alloc(30_000_000, "x"));
  await writer.quit();
}

test("one huge element among small ones is neither missed nor multiplied", () =>
  withRedis({}, async ({ client, call }) => {
    await fill(client, 8_000, "r('HSET', 'profile', 'f' .. i, i) r('RPUSH', 'log', string.rep('e', 40) .. i)");
    await addHuge(client, "HSET", "profile", "blob");
    await addHuge(client, "RPUSH", "log");
    async function expectExact(keys) {
      const result = await call(TOOL);
      const sizes = await Promise.all(keys.map((key) => client.memory("USAGE", key, "SAMPLES", 0)));
      expect(result.total_bytes / sizes.reduce((a, b) => a + b)).toBeCloseTo(1, 2);
      expect(result).toMatchObject({ estimated: false, no_ttl_bytes: result.total_bytes });
      expect(result.notes).toBeUndefined();
      expect(findingOf(result, /big enough/).evidence.keys).toHaveLength(keys.length);
    }
    await expectExact(["profile", "log"]);
    const diagnosis = await call("redis_diagnose", { checks: ["keyspace"] });
    expect(findingOf(diagnosis, /big enough/).evidence.keys).toHaveLength(2);
    await addHuge(client, "RPUSH", "front");
    await fill(client, 8_000, "r('RPUSH', 'front', string.rep('e', 40) .. i)");
    await expectExact(["profile", "log", "front"]);
  }));

test("memory that the keys do not explain is stated, but not under a pattern", () =>
  withRedis({}, async ({ client, call }) => {
    await fill(client, 20_000, "r('RPUSH', 'log', string.rep('e', 40) .. i)");
    await addHuge(client, "RPUSH", "log");
    const result = await call(TOOL);
    // Newer servers keep each list's exact size.
    const isExact = (await client.memory("USAGE", "log")) > 30e6;
    expect(result.estimated).toBe(!isExact);
    expect(/Redis holds \d+ MB of data.*over 10,000 elements/.test(result.notes)).toBe(!isExact);
    expect((await call(TOOL, { pattern: "l*" })).notes).toBeUndefined();
  }));

test("other databases that hold keys are named, except under a key prefix", () =>
  withRedis({}, async ({ client, call, redis }) => {
    await client.set("app:a", "1");
    await fill(client, 24, "r('SELECT', 2) r('SET', 'blob:' .. i, string.rep('x', 1000000))");
    expect(await call(TOOL)).toMatchObject({
      estimated: false,
      other_databases: [{ db: 2, keys: 24 }],
      notes: [expect.stringContaining("may be in other databases"), expect.stringContaining("(2)")],
    });
    expect((await call(TOOL, { db: 2 })).other_databases).toEqual([{ db: 0, keys: 1 }]);
    const confined = await connect([...redis.flags, "--key-prefix", "app:"]);
    const { other_databases, notes } = await confined.call(TOOL);
    await confined.close();
    expect([other_databases, notes]).toEqual([undefined, undefined]);
  }));
