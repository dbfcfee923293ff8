import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { piecesOfDump } from "../../../src/engines/redis/keys/vectorset/undo.ts";
import { allPages, range } from "../../support/paging.ts";
import { createRandom, leaksIn, secretKeyNames, secretsByForm } from "../../support/secrets.ts";
import { SERVERS } from "../../support/servers.ts";
import { useRedis } from "../../support/world.ts";

const world = useRedis([], { program: SERVERS["Redis 8.8"]() });
const valuesOf = async (key, count) =>
  (await allPages(world.call, "redis_get_value", { key, count })).flatMap((page) => page.value);

test("a vector set pages through its names, also long ones that start alike", async () => {
  const names = range(40, (index) => `${index % 2 ? "x".repeat(200) : ""}${index}`).sort();
  for (const name of names)
    await world.client.call("VADD", "vectors", "VALUES", 2, 1, 0, name, "SETATTR", '{"n":1.10}');
  expect(await valuesOf("vectors", 7)).toEqual(names);
  expect((await world.call("redis_get_value", { key: "vectors", field: "0" })).value).toEqual({
    attributes: '{"n":1.10}',
    vector: [1, 0],
  });
});

test("secrets in a vector set or an array are in no page and no cursor", async () => {
  const random = createRandom("newer types");
  const names = secretKeyNames(random);
  const [{ text, secret }] = secretsByForm(random);
  for (const [at, name] of names.entries()) {
    await world.client.call("VADD", "vectors", "VALUES", 2, 1, 0, name.text, "SETATTR", JSON.stringify({ text }));
    await world.client.call("ARSET", "array", 3 * at, name.text);
  }
  const read = (key) => allPages(world.call, "redis_get_value", { key, count: 2 });
  const [vectors, array] = [await read("vectors"), await read("array")];
  const shown = vectors.flatMap((page) => page.value);
  const element = await world.call("redis_get_value", { key: "vectors", field: shown[0] });
  expect([shown.length, new Set(shown).size, element.value.vector]).toEqual([names.length, names.length, [1, 0]]);
  expect(leaksIn(JSON.stringify([vectors, array, element]), [secret, ...names.map((name) => name.secret)])).toEqual([]);
});

test("a sparse array pages through its filled places", async () => {
  const places = [0, 1, 7, 5_000_000, "9007199254740993"];
  for (const place of places) await world.client.call("ARSET", "array", place, `at ${place}`);
  expect(await valuesOf("array", 2)).toEqual(places.map((index) => ({ index, value: `at ${index}` })));
});

test("a hash field that expires as the write asked is no change", async () => {
  await world.client.hset("hash", { short: "1", kept: "2" });
  const { undo_id } = await world.call("redis_execute", { command: "HPEXPIRE hash 200 FIELDS 1 short" });
  await Bun.sleep(300);
  expect((await world.call("redis_undo", { undo_id })).ok).toBe(true);
  expect(await world.client.hgetall("hash")).toEqual({ short: "1", kept: "2" });
});

test("a vector set is unchanged after a restore, and changed by any attribute or vector", async () => {
  const { client } = world;
  const vectorOf = (seed) => range(40, (index) => Math.sin(seed * index + 1));
  for (const index of range(300))
    await client.call(
      "VADD",
      "vectors",
      "VALUES",
      40,
      ...vectorOf(index),
      index,
      "SETATTR",
      `{"n":"${"ab".repeat(index)}"}`,
    );
  const first = await world.call("redis_execute", { command: "VREM vectors 7" });
  const second = await world.call("redis_delete_key", { key: "vectors" });
  for (const { undo_id } of [second, first]) expect((await world.call("redis_undo", { undo_id })).ok).toBe(true);
  for (const change of [
    ["VSETATTR", "vectors", 1, '{"n":"ba"}'],
    ["VADD", "vectors", "VALUES", 40, ...vectorOf(2).map((x) => 2 * x), 2],
  ]) {
    const { undo_id } = await world.call("redis_execute", { command: `VSETATTR vectors 9 '{"${change[0]}":1}'` });
    await client.call(...change);
    expect((await world.call("redis_undo", { undo_id })).code).toBe("conflict");
  }
});

test("any bytes are cut into pieces that are their start, in order", () => {
  fc.assert(
    fc.property(fc.uint8Array({ minLength: 1, size: "large" }), (bytes) => {
      const joined = Buffer.concat(piecesOfDump(Buffer.from(bytes)));
      expect(joined.equals(bytes.subarray(0, joined.length))).toBe(true);
    }),
    { seed: 13, numRuns: 500 },
  );
});
