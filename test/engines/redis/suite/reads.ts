import { expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import { allPages, bytesOf, distinctSorted, range } from "../../../support/paging.ts";
import { testUnlessLacking } from "./lacking.ts";

/** What every server must give for reads. `world` holds `call` and a plain `client`. Every key starts with app: */
export function readTests(world, lacks) {
  const call = (...args) => world.call(...args);
  const get = (key, more) => call("redis_get_value", { key, ...more });
  const pagesOf = (key, more) => allPages(call, "redis_get_value", { key, ...more });

  test("health gives the ping and the target", async () => {
    expect(await call("redis_health")).toMatchObject({
      ok: true,
      db: world.db,
      ping: "PONG",
      topology: world.topology,
    });
  });

  if (!lacks.includes("info")) {
    test("info is parsed into sections", async () => {
      const { memory } = (await call("redis_info")).sections;
      expect(Number(lacks.includes("memory") ? memory.used_memory_rss : memory.used_memory)).toBeGreaterThan(0);
      expect(Object.keys((await call("redis_info", { section: "Clients" })).sections)).toEqual(["clients"]);
    });
  }

  testUnlessLacking(
    world,
    lacks,
    "scan",
    "a scan gives every matching key, in pages of the size asked for",
    async () => {
      const keys = range(300, (index) => `app:scan:${index}`);
      await Promise.all([
        ...keys.map((key) => world.client.set(key, `v ${key}.`)),
        world.client.sadd("app:scan:set", "needle"),
      ]);
      const pages = await allPages(call, "redis_scan_keys", { pattern: "app:scan:[0-9]*", count: 40 });
      expect(distinctSorted(pages.flatMap((page) => page.keys))).toEqual(keys.sort());
      expect(pages.slice(0, 7).map((page) => page.keys.length)).toEqual(range(7, () => 40));
      expect(await call("redis_scan_keys", { pattern: "app:scan:*", type: "set" })).toMatchObject({
        keys: ["app:scan:set"],
        finished: true,
      });
      expect((await call("redis_scan_keys", { pattern: "app:scan:*", value_contains: "scan:77." })).keys).toEqual([
        "app:scan:77",
      ]);
      expect((await call("redis_scan_keys", { pattern: "app:scan:*", value_contains: "needle" })).keys).toEqual([
        "app:scan:set",
      ]);
    },
  );

  test("describe gives the type, TTL and length, and says when a key is missing", async () => {
    await world.client.rpush("app:described", "a", "b");
    await world.client.expire("app:described", 500);
    const described = await call("redis_describe_key", { key: "app:described" });
    expect(described).toMatchObject({ exists: true, type: "list", length: 2 });
    expect(described.ttl_seconds).toBeWithin(490, 501);
    expect(await call("redis_describe_key", { key: "app:missing" })).toMatchObject({ ok: true, exists: false });
    expect(await get("app:missing")).toMatchObject({ ok: true, exists: false, finished: true });
  });

  test("strings come back byte for byte, across pages", async () => {
    const binaryKey = Buffer.from("app:\xff\x00key", "latin1");
    const values = [
      "",
      '{"price": 1.10, "id": 12345678901234567890}',
      "é😀\u0000\n".repeat(3_000),
      crypto.getRandomValues(Buffer.alloc(9_000)),
    ];
    for (const value of values) {
      await world.client.set(binaryKey, value);
      const pages = await allPages(call, "redis_get_value", { key_base64: binaryKey.toString("base64") });
      expect(Buffer.concat(pages.map((page) => bytesOf(page.value))).equals(Buffer.from(value))).toBe(true);
      expect(pages[0]).toMatchObject({ length: Buffer.byteLength(value), ttl_seconds: null });
    }
  });

  test("each collection pages through every element", async () => {
    const names = range(1_300, (index) => `member ${index}`);
    await world.client.hmset("app:hash", ...names.flatMap((name) => [name, `of ${name}`]));
    await world.client.sadd("app:set", names);
    await world.client.rpush("app:list", names);
    await world.client.zadd("app:zset", ...names.flatMap((name, index) => [index / 4, name]));
    const valuesOf = async (key, more) => (await pagesOf(key, more)).flatMap((page) => page.value);
    expect(Object.assign({}, ...(await valuesOf("app:hash")))).toEqual(
      Object.fromEntries(names.map((name) => [name, `of ${name}`])),
    );
    expect(distinctSorted(await valuesOf("app:set"))).toEqual(names.toSorted());
    expect(await valuesOf("app:list")).toEqual(names);
    expect(await valuesOf("app:list", { reverse: true })).toEqual(names.toReversed());
    expect(await valuesOf("app:zset")).toEqual(names.map((member, index) => ({ member, score: index / 4 })));
    expect(await valuesOf("app:zset", { match: "* 129" })).toEqual([{ member: "member 129", score: 32.25 }]);
    expect((await get("app:hash", { match: "* 7" })).value).toEqual({ "member 7": "of member 7" });
    expect((await get("app:hash", { field: "member 8" })).value).toBe("of member 8");
    expect(await get("app:set")).toMatchObject({ degraded: true, finished: false, omitted: 800, length: 1_300 });
  });

  if (!lacks.includes("streams")) {
    test("a stream pages in both directions", async () => {
      const entries = range(25, (index) => ({ id: `${index + 1}-0`, fields: { n: String(index) } }));
      for (const { id, fields } of entries) await world.client.xadd("app:stream", id, "n", fields.n);
      expect((await pagesOf("app:stream", { count: 5 })).map((page) => page.value)).toEqual(
        range(5, (at) => entries.slice(at * 5, at * 5 + 5)),
      );
      expect((await pagesOf("app:stream", { count: 7, reverse: true })).flatMap((page) => page.value)).toEqual(
        entries.toReversed(),
      );
    });
  }

  test("a compressed JSON value opens at a path", async () => {
    await world.client.set("app:packed", gzipSync('{"user":{"id":9007199254740993}}'));
    expect(await get("app:packed", { decode: true, path: "/user/id" })).toMatchObject({
      value: "9007199254740993",
      decoded: ["gzip"],
    });
  });

  test("raw reads run, and refused commands do not", async () => {
    await world.client.set("app:raw", "a b");
    expect((await call("redis_query", { command: "get 'app:raw'" })).reply).toBe("a b");
    expect((await call("redis_execute", { command: "STRLEN", args: ["app:raw"] })).reply).toBe(3);
    expect((await call("redis_query", { command: "DEL app:raw" })).code).toBe("refused");
    expect((await call("redis_execute", { command: "FLUSHALL" })).code).toBe("refused");
    expect(await world.client.get("app:raw")).toBe("a b");
  });
}
