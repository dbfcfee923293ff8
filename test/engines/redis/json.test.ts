import { expect, test } from "bun:test";
import { deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { encode } from "@msgpack/msgpack";
import * as fc from "fast-check";
import { locate, segmentsOf } from "../../../src/core/values/exact-json.ts";
import { withMember } from "../../../src/engines/redis/json/text.ts";
import { allPages, range } from "../../support/paging.ts";
import { keepDoing, useRedis } from "../../support/world.ts";

const world = useRedis();
const get = (key, more) => world.call("redis_get_value", { key, ...more });
const setJson = (path, value) => world.call("redis_set_json", { key: "doc", path, value });

function pathsOf(value, path = []) {
  const inner = typeof value === "object" && value ? Object.entries(value) : [];
  return [[path, value], ...inner.flatMap(([name, member]) => pathsOf(member, [...path, name]))];
}

test("a pointer finds what JSON.parse finds, and an edit changes nothing else", () => {
  const property = fc.property(
    fc.jsonValue({ stringUnit: "binary" }),
    fc.constantFrom("", "\t", " \r\n"),
    fc.nat(),
    (value, indent, pick) => {
      const text = ` ${JSON.stringify(value, null, indent)}\n`;
      const paths = pathsOf(JSON.parse(text));
      const [path, member] = paths[pick % paths.length];
      const segments = segmentsOf(path.map((name) => `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""));
      const { start, end } = locate(text, segments);
      expect(JSON.parse(text.slice(start, end))).toEqual(member);
      expect(withMember(text, segments, "1.10").text).toBe(`${text.slice(0, start)}1.10${text.slice(end)}`);
      if (typeof member !== "object" || !member) return;
      const added = withMember(text, [...segments, Array.isArray(member) ? "-" : 'new "one"'], "7").text;
      expect(pathsOf(JSON.parse(added))).toHaveLength(paths.length + 1);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test("a value too large to show comes as an outline, and can still be paged", async () => {
  const text = JSON.stringify({ id: 7, rows: range(5_000, (id) => ({ id })) });
  await world.client.set("doc", text);
  const { outline } = await get("doc", { path: "" });
  expect(outline).toMatchObject({
    type: "object",
    members: [
      { name: "id", value: "7" },
      { name: "rows", type: "array" },
    ],
  });
  expect((await get("doc", { path: "/rows" })).outline).toMatchObject({ type: "array", length: 5_000 });
  expect((await get("doc", { path: "/rows/4999" })).value).toBe('{"id":4999}');
  expect((await get("doc", { path: "/rows/5000" })).path_exists).toBe(false);
  expect(
    (await allPages(world.call, "redis_get_value", { key: "doc", path: "" })).map((page) => page.value).join(""),
  ).toBe(text);
});

test("an edit that is unclear changes nothing", async () => {
  const text = '\uFEFF{"a":1,"a":2,"list":[]}';
  await world.client.set("doc", text);
  for (const [path, value] of [
    ["/a", "3"],
    ["/no/parent", "3"],
    ["/list/1", "3"],
    ["list", "3"],
    ["/b", "not json"],
  ]) {
    expect((await setJson(path, value)).code).toBe("invalid_arguments");
  }
  expect((await setJson("/b", JSON.stringify("x".repeat(5_000)))).code).toBe("refused");
  expect((await setJson("/list/-", { n: 1 })).ok).toBe(true);
  expect((await world.client.getBuffer("doc")).toString()).toBe(text.replace("[]", '[{"n":1}]'));
  await world.client.set("doc", "plain");
  expect((await setJson("/a", "1")).code).toBe("invalid_arguments");
});

test("an edit never writes back over another client's change", async () => {
  await world.client.set("doc", '{"mine":0,"theirs":0}');
  const bump =
    "local d = cjson.decode(redis.call('GET', 'doc')) d.theirs = d.theirs + 1 redis.call('SET', 'doc', cjson.encode(d))";
  const stop = keepDoing(() => world.client.eval(bump, 0).then(() => Bun.sleep(1)));
  for (const round of range(100))
    expect([undefined, "conflict"]).toContain((await setJson("/mine", String(round))).code);
  expect(await stop()).toBe(JSON.parse(await world.client.get("doc")).theirs);
});

test("decode opens each packing, and a hash field too", async () => {
  const packed = encode({ id: 2n ** 60n, raw: new Uint8Array([255]) }, { useBigInt64: true });
  const cases = [
    [gzipSync("é"), "é", ["gzip"]],
    [deflateSync("é", { level: 3 }), "é", ["zlib"]],
    [zstdCompressSync(packed), '{"id":"1152921504606846976","raw":{"base64":"/w=="}}', ["zstd", "msgpack"]],
    [Buffer.from("x^ plain text"), "x^ plain text", []],
  ];
  for (const [bytes, value, decoded] of cases) {
    await world.client.hset("hash", "f", bytes);
    expect(await get("hash", { field: "f", decode: true })).toMatchObject({ value, decoded });
  }
  await world.client.set("packed", gzipSync("a"));
  expect(await get("packed")).toMatchObject({ format: "gzip", value: { base64: expect.any(String) } });
});

test("serialisations are named and never run, and a bomb is refused", async () => {
  const cases = [
    ["java", "\xac\xed\x00\x05t\x00\x01a", { value: '"a"', decoded: ["java"] }],
    ["php", 'O:4:"User":0:{}', { value: '{"$class":"User"}', decoded: ["php"] }],
    ["pickle", "\x80\x04\x95cos\nsystem\n.", { format: "pickle", decoded: [] }],
  ];
  for (const [format, bytes, expected] of cases) {
    await world.client.set("value", Buffer.from(bytes, "latin1"));
    expect(await get("value")).toMatchObject({ format });
    expect(await get("value", { decode: true })).toMatchObject(expected);
  }
  for (const compress of [gzipSync, deflateSync, zstdCompressSync]) {
    await world.client.set("value", compress(Buffer.alloc(40_000_000)));
    expect((await get("value", { decode: true })).code).toBe("refused");
  }
  await world.client.set("value", gzipSync("text").subarray(0, 12));
  expect((await get("value", { decode: true })).error).toContain("damaged");
});

test("any bytes decode or say why not", async () => {
  const start = fc.constantFrom(
    "",
    "1f8b08",
    "789c",
    "28b52ffd",
    "dd7fffffff",
    "df7fffffff",
    "91".repeat(50_000),
    "81a95f5f70726f746f5f5f",
  );
  const property = fc.asyncProperty(start, fc.uint8Array(), async (first, rest) => {
    await world.client.set("value", Buffer.concat([Buffer.from(first, "hex"), rest]));
    expect([undefined, "invalid_arguments", "refused"]).toContain((await get("value", { decode: true })).code);
  });
  await fc.assert(property, { seed: 5, numRuns: 150 });
});

test("value_contains names the keys that were too large to search", async () => {
  await world.client.set("large", "needle".padEnd(3_000_000));
  await world.client.hset("small", "f", "a needle");
  expect(await world.call("redis_scan_keys", { value_contains: "needle" })).toMatchObject({
    keys: ["small"],
    not_searched: { count: 1, examples: ["large"] },
  });
});
