import { expect } from "bun:test";
import { readDump } from "../../../../src/engines/redis/dump/read-dump.ts";
import { mutated, randomOf } from "../../../support/mutate.ts";
import { range } from "../../../support/paging.ts";
import { startRedis } from "../../../support/redis.ts";
import { seeded } from "../../../support/scale.ts";

const INTEGERS = [0, 12, 13, -1, 127, 128, -129, 4095, -4096, 4096, 32768, -8388609, 2 ** 31, -(2 ** 40)].map(String);
INTEGERS.push("9223372036854775807", "-9223372036854775808");
const SMALL = [...INTEGERS, "", "007", "é", "a".repeat(63), "b".repeat(64), Buffer.from([255, 0, 254])];
const random = randomOf(3);
const noise = (length) => Buffer.from(range(length).map(() => random(256)));
// A listpack item of 16,378 bytes is 16,383 with its header, which just fills two bytes of size.
const LARGE = [...SMALL, ...[126, 254, 4095, 4096, 16_377, 16_378, 16_379, 70_000].map(noise), "ab".repeat(9_000)];
const MANY = range(3_000).map((at) => `item ${at}`);
const SCORES = ["0", "-1.5", "1e300", "inf", "-inf", "0.1", "12", "9007199254740992"];

const hex = (bytes) => Buffer.from(bytes).toHex();
const scoreOf = (text) => Number(String(text).replace("inf", "Infinity"));
const pairs = (flat) => range(flat.length / 2).map((at) => flat.slice(at * 2, at * 2 + 2));

/** What the server says that a key holds, and the same from its DUMP, in one form. */
export async function bothViews(client, key, payload) {
  const dumped = readDump(payload);
  const type = await client.type(key);
  const ask = (...command) => client.callBuffer(...command);
  const views = {
    string: async () => [hex(await ask("GET", key)), hex(dumped.value)],
    list: async () => [(await ask("LRANGE", key, 0, -1)).map(hex), dumped.items.map(hex)],
    set: async () => [(await ask("SMEMBERS", key)).map(hex).sort(), dumped.items.map(hex).sort()],
    zset: async () => [
      pairs(await ask("ZRANGE", key, 0, -1, "WITHSCORES"))
        .map(([member, score]) => `${hex(member)} ${scoreOf(score)}`)
        .sort(),
      dumped.members.map(({ member, score }) => `${hex(member)} ${score}`).sort(),
    ],
    hash: async () => [
      pairs(await ask("HGETALL", key))
        .map((pair) => pair.map(hex).join())
        .sort(),
      dumped.fields.map(({ field, value }) => [field, value].map(hex).join()).sort(),
    ],
  };
  expect([key, dumped?.type]).toEqual([key, type]);
  return views[type]();
}

async function fill(client, prefix) {
  for (const [at, value] of LARGE.entries()) await client.set(`${prefix}string${at}`, value);
  const sets = { small: SMALL, large: LARGE, many: MANY, short: ["1", "-2"], int: ["70000"], long: INTEGERS };
  for (const [name, items] of Object.entries(sets)) {
    await client.rpush(`${prefix}list-${name}`, items);
    await client.sadd(`${prefix}set-${name}`, items);
    await client.call("HMSET", `${prefix}hash-${name}`, ...items.flatMap((item, at) => [item, items.at(-at)]));
    await client.call("ZADD", `${prefix}zset-${name}`, ...items.flatMap((item, at) => [SCORES[at % 8], item]));
  }
}

async function checkFieldExpiry(client) {
  const payloads = [];
  for (const key of ["hash-small", "hash-many"]) {
    const [first, second] = key === "hash-small" ? ["é", "007"] : MANY;
    const at = Date.now() + 3_600_000;
    const isKnown = await client.call("HPEXPIREAT", key, at, "FIELDS", 1, first).catch(() => false);
    if (!isKnown) break;
    await client.call("HPEXPIREAT", key, at + 2 ** 33, "FIELDS", 1, second);
    const payload = await client.dumpBuffer(key);
    const expiring = readDump(payload).fields.filter(({ expiresAt }) => expiresAt !== undefined);
    expect(Object.fromEntries(expiring.map(({ field, expiresAt }) => [field, expiresAt]))).toEqual({
      [first]: at,
      [second]: at + 2 ** 33,
    });
    const [held, read] = await bothViews(client, key, payload);
    expect(read).toEqual(held);
    payloads.push(payload);
  }
  return payloads;
}

/** Compares every encoding that a server writes with its own answers, and then fuzzes them. Gives their type bytes. */
export async function checkDumps(program) {
  const redis = await startRedis({ program });
  const { client } = redis;
  await fill(client, "");
  // Large items in the compact encodings, and compressed nodes in a list.
  for (const name of ["hash-max-ziplist-value", "zset-max-ziplist-value"]) await client.config("SET", name, 100_000);
  await client.config("SET", "list-compress-depth", 1).catch(() => "Not before Redis 3.2");
  await fill(client, "packed-");
  const payloads = [];
  for (const key of await client.keys("*")) {
    payloads.push(await client.dumpBuffer(key));
    const [held, read] = await bothViews(client, key, payloads.at(-1));
    expect([key, read]).toEqual([key, held]);
  }
  payloads.push(...(await checkFieldExpiry(client)));
  await redis.stop();

  const small = payloads.filter(({ length }) => length < 2_000);
  const outcomes = range(seeded(50_000)).map((run) => readDump(mutated(small[run % small.length], random))?.type);
  expect(new Set(outcomes)).toEqual(new Set(["string", "list", "set", "zset", "hash", undefined]));
  return [...new Set(payloads.map(([type]) => type))].sort((a, b) => a - b);
}
