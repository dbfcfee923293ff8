import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { decodeCursor, encodeCursor } from "../../../src/engines/redis/cursor.ts";
import { allPages, bytesOf, distinctSorted, range } from "../../support/paging.ts";
import { timesRun, useRedis } from "../../support/world.ts";

const world = useRedis();
const get = (key, more) => world.call("redis_get_value", { key, ...more });
const pagesOf = (key, more, call = world.call) => allPages(call, "redis_get_value", { key, ...more });
const sizeOf = (result) => Buffer.byteLength(JSON.stringify(result));
const hex = (shown) => bytesOf(shown).toString("hex");
const stored = (maxLength) =>
  fc
    .oneof(
      fc.string({ unit: "binary", maxLength, size: "max" }),
      fc.string({ unit: "binary-ascii", maxLength, size: "max" }),
      fc.uint8Array({ maxLength, size: "max" }),
    )
    .map((value) => Buffer.from(value));

test("a cursor decodes only unchanged, and only for its own call", () => {
  const field = fc.stringMatching(/^[\w,+-]{0,20}$/);
  fc.assert(
    fc.property(fc.array(field, { minLength: 1 }), fc.string(), fc.nat(), (position, pattern, at) => {
      const cursor = encodeCursor([pattern], position);
      expect(decodeCursor([pattern], cursor)).toEqual(position);
      expect(() => decodeCursor([`${pattern}x`], cursor)).toThrow("not one that this call gave");
      const altered = `${cursor.slice(0, at % cursor.length)}~${cursor.slice((at % cursor.length) + 1)}`;
      expect(() => decodeCursor([pattern], altered)).toThrow("not one that this call gave");
    }),
    { seed: 1 },
  );
});

test("under the smallest reply limit, any string pages back exactly", async () => {
  const { call } = await world.open(["--max-reply-bytes", "2000"]);
  const property = fc.asyncProperty(
    stored(3_000),
    fc.option(fc.integer({ min: 40, max: 5_000 })),
    async (value, count) => {
      await world.client.set("k", value);
      const pages = await pagesOf("k", { count }, call);
      expect(pages.map((page) => hex(page.value)).join("")).toBe(value.toString("hex"));
      for (const page of pages) expect([sizeOf(page) <= 2_000, page.degraded]).toEqual([true, undefined]);
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 60 });
});

test("under the smallest reply limit, any collection pages with nothing skipped", async () => {
  const { call } = await world.open(["--max-reply-bytes", "2000"]);
  const { client } = world;
  const elements = fc.uniqueArray(stored(40), {
    minLength: 1,
    maxLength: 200,
    size: "max",
    selector: (each) => each.toString("hex"),
  });
  const property = fc.asyncProperty(
    elements,
    fc.option(fc.integer({ min: 3, max: 100 })),
    fc.boolean(),
    async (items, count, reverse) => {
      await client.flushall();
      await client.rpush("list", items);
      await client.sadd("set", items);
      await client.zadd("zset", ...items.flatMap((item, index) => [index % 3, item]));
      await client.call("HSET", "hash", ...items.flatMap((item) => [item, item]));
      await Promise.all(items.map((item) => client.xadd("stream", "*", item, item)));
      const read = async (key, more) => {
        const pages = await pagesOf(key, { count, ...more }, call);
        for (const page of pages)
          expect([sizeOf(page) <= 2_000, page.cut_at, page.truncated]).toEqual([true, undefined, undefined]);
        return pages;
      };
      const fieldValues = (named, binary = []) =>
        [...Object.values(named), ...binary.map(({ value }) => value)].map(hex);
      const inOrder = (list) => (reverse ? list.toReversed() : list).map((item) => item.toString("hex"));
      const all = distinctSorted(inOrder(items));
      expect((await read("list", { reverse })).flatMap((page) => page.value.map(hex))).toEqual(inOrder(items));
      expect(distinctSorted((await read("set")).flatMap((page) => page.value.map(hex)))).toEqual(all);
      expect(
        distinctSorted((await read("hash")).flatMap((page) => fieldValues(page.value, page.binary_fields))),
      ).toEqual(all);
      const members = (await read("zset", { reverse })).flatMap((page) => page.value.map(({ member }) => hex(member)));
      expect(members).toEqual(inOrder(await client.zrangeBuffer("zset", 0, -1)));
      const entries = (await read("stream", { reverse })).flatMap((page) => page.value);
      expect(entries.flatMap((entry) => fieldValues(entry.fields, entry.binary_fields))).toEqual(inOrder(items));
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 25 });
});

test("a long string is cut at max-value-chars, and marked", async () => {
  await world.client.set("long", "é".repeat(5_000));
  expect(await get("long")).toMatchObject({
    value: "é".repeat(4_000),
    value_truncated: true,
    value_original_length: 10_000,
    finished: false,
  });
});

test("500 items of 4,000 characters each come once, within the reply limit", async () => {
  const items = range(500, (index) => String(index).padEnd(4_000, "x"));
  await world.client.rpush("list", items);
  const pages = await pagesOf("list");
  expect(pages.flatMap((page) => page.value)).toEqual(items);
  expect(Math.max(...pages.map(sizeOf))).toBeLessThanOrEqual(20_000);
});

test("an oversized element is cut or left out, is marked, and does not stop the paging", async () => {
  const { client } = world;
  const [large, huge] = ["L".repeat(50_000), "H".repeat(6_000_000)];
  await client.hset("hash", { small: "", large, huge, [large]: "named at length" });
  await client.rpush("list", "a", large, huge, "z");
  await client.zadd("zset", 1, "a", 2, huge, 3, "z");
  await client.sadd("set", huge);
  for (const [at, value] of ["a", huge, "z"].entries()) await client.xadd("stream", `${at + 1}-0`, "f", value);
  const read = async (key) => {
    const pages = await pagesOf(key);
    return { values: pages.flatMap((page) => page.value), marks: pages.flatMap((page) => page.truncated ?? []) };
  };
  const hash = await read("hash");
  expect(Object.assign({}, ...hash.values)).toEqual({ small: "", large: large.slice(0, 4_000) });
  expect(hash.marks).toContainEqual({ field: "huge", length: 6_000_000, left_out: true });
  expect(hash.marks).toHaveLength(3);
  expect((await pagesOf("hash", { field: "large" })).map((page) => page.value).join("")).toBe(large);
  expect(await read("list")).toEqual({
    values: ["a", large.slice(0, 4_000), "z"],
    marks: [
      { index: 1, length: 50_000 },
      { rank: 2, left_out: true },
    ],
  });
  expect((await read("zset")).values.map(({ member }) => member)).toEqual(["a", "z"]);
  expect(await read("set")).toEqual({ values: [], marks: [{ elements: 1, left_out: true }] });
  expect(await read("stream")).toMatchObject({
    values: [{ id: "1-0" }, { id: "3-0" }],
    marks: [{ id: "2-0", left_out: true }],
  });
});

test("odd names and numbers stay exact", async () => {
  await world.client.call("HSET", "hash", "__proto__", "a", "", "b", Buffer.from([0xff]), "c");
  const hash = await get("hash");
  expect(Object.entries(hash.value).sort()).toEqual([
    ["", "b"],
    ["__proto__", "a"],
  ]);
  expect(hash.binary_fields).toEqual([{ field: { base64: "/w==" }, value: "c" }]);
  await world.client.xadd("stream", "18446744073709551615-18446744073709551615", "f", "1", "f", "2");
  expect(await get("stream", { count: 1 })).toMatchObject({
    value: [{ fields: { f: "1" }, repeated_fields: [{ field: "f", value: "2" }] }],
    finished: true,
  });
  await world.client.set("counter", "9007199254740992");
  expect((await world.call("redis_execute", { command: "INCR counter" })).reply).toBe("9007199254740993");
});

test("a queue that moves between pages is followed, and a replaced value is noticed", async () => {
  const { client } = world;
  await client.rpush("queue", range(30, String));
  const first = await get("queue", { count: 12 });
  await client.multi().lpop("queue", 2).rpush("queue", "30", "31").exec();
  expect((await get("queue", { cursor: first.next_cursor })).value).toEqual(range(32, String).slice(12));
  await client.lpop("queue", 26);
  expect(await get("queue", { cursor: first.next_cursor })).toMatchObject({
    shifted: true,
    value: ["28", "29", "30", "31"],
  });

  await client.zadd("board", ...range(6, (index) => [index + 0.5, `m${index}`]).flat());
  const top = await get("board", { count: 3 });
  await client.zrem("board", "m0", "m2");
  expect((await get("board", { cursor: top.next_cursor })).value.map(({ member }) => member)).toEqual([
    "m3",
    "m4",
    "m5",
  ]);

  await client.set("text", "a".repeat(100));
  const start = await get("text", { count: 50 });
  await client.setrange("text", 0, "b");
  expect((await get("text", { cursor: start.next_cursor })).code).toBe("conflict");
});

test("whatever is pushed and popped between pages, no element that stays is missed", async () => {
  const { client } = world;
  const move = fc.tuple(fc.constantFrom("lpop", "rpop", "lpush", "rpush"), fc.integer({ min: 1, max: 4 }));
  const property = fc.asyncProperty(
    fc.array(fc.array(move, { maxLength: 2 }), { maxLength: 6 }),
    fc.boolean(),
    async (rounds, reverse) => {
      const items = range(40, (index) => (index % 2 ? `item ${index}` : "ok"));
      await client.multi().del("list").rpush("list", items).exec();
      const seen = [];
      for (let page = {}, round = 0; !page.finished; round++) {
        page = await get("list", { count: 3 + round, reverse, cursor: page.next_cursor });
        seen.push(...(page.value ?? []));
        for (const [name, count] of rounds[round] ?? [])
          await client[name]("list", name.endsWith("pop") ? count : Array(count).fill("ok"));
      }
      expect(seen).toEqual(
        expect.arrayContaining((await client.lrange("list", 0, -1)).filter((item) => item !== "ok")),
      );
    },
  );
  await fc.assert(property, { seed: 14, numRuns: 80 });
});

test.each([false, true])("tied members each come once while others come and go (reverse: %p)", async (reverse) => {
  const members = range(300, (index) => `m${String(index).padStart(3, "0")}`);
  await world.client.zadd("words", ...members.flatMap((member) => [0, member]));
  const seen = [];
  for (let page = {}; !page.finished; ) {
    page = await get("words", { count: 40, reverse, cursor: page.next_cursor });
    seen.push(...page.value.map(({ member }) => member));
    await world.client
      .multi()
      .zrem("words", seen.at(-1))
      .zadd("words", 0, `${seen[0]}${reverse ? "" : "!"}${seen.length}`)
      .exec();
  }
  expect(seen).toEqual(reverse ? members.toReversed() : members);
});

test("one value of a stream entry can be read whole, and opened at a path", async () => {
  const payload = JSON.stringify({ pad: "x".repeat(5_000), id: 7 });
  await world.client.xadd("stream", "1-1", "the payload", payload);
  expect((await get("stream")).hint).toContain("a space and the field's name");
  expect((await pagesOf("stream", { field: "1-1 the payload" })).map((page) => page.value).join("")).toBe(payload);
  expect((await get("stream", { field: "1-1 the payload", path: "/id" })).value).toBe("7");
  expect((await get("stream", { field: "2-1 the payload" })).field_exists).toBe(false);
});

test("three keys among 100,000 are found in one call, and KEYS is never sent", async () => {
  for (const batch of range(10))
    await world.client.mset(range(10_000, (index) => [`bulk:${batch}:${index}`, ""]).flat());
  await world.client.mset("rare:1", "", "rare:2", "", "rare:3", "");
  const { keys, finished } = await world.call("redis_scan_keys", { pattern: "rare:*" });
  expect([keys.sort(), finished]).toEqual([["rare:1", "rare:2", "rare:3"], true]);
  expect(await timesRun(world.client, "keys")).toBe(0);
  expect((await world.call("redis_scan_keys", { count: 10_000 })).keys).toHaveLength(200);
});

test("a cursor is refused for another pattern, and is stale after a restart", async () => {
  await world.client.mset(range(50, (index) => [`k${index}`, ""]).flat());
  const { next_cursor: cursor } = await world.call("redis_scan_keys", { pattern: "k*", count: 5 });
  expect((await world.call("redis_scan_keys", { pattern: "j*", cursor })).code).toBe("invalid_arguments");
  await world.redis.kill();
  await world.redis.start();
  expect(await world.call("redis_scan_keys", { pattern: "k*", cursor })).toMatchObject({
    code: "conflict",
    error: expect.stringContaining("stale"),
  });
});

test("an option that does not suit the type is an error", async () => {
  await world.client.rpush("list", "a");
  for (const option of [{ match: "a" }, { path: "/a" }, { field: "x" }]) {
    expect((await get("list", option)).code).toBe("invalid_arguments");
  }
});

test("a raw reply past the limits is cut and marked", async () => {
  await world.client.set("long", "x".repeat(9_000));
  await world.client.rpush("list", range(700, String));
  expect(await world.call("redis_query", { command: "GET long" })).toMatchObject({
    value_truncated: true,
    value_original_length: 9_000,
  });
  expect(await world.call("redis_query", { command: "LRANGE list 0 -1" })).toMatchObject({
    reply: range(500, String),
    omitted: 200,
  });
});
