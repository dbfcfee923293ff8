import { expect, test } from "bun:test";
import { readDump } from "../../../../src/engines/redis/dump/read-dump.ts";
import { redisProgram } from "../../../support/install.ts";
import { startRedis } from "../../../support/redis.ts";
import { bothViews, checkDumps } from "./against-server.ts";

/** Adds RDB version 6, which Redis 2.8 writes, and the CRC-64 that RESTORE checks. */
function payloadOf(hex) {
  const body = Buffer.from(`${hex.replaceAll(" ", "")}0600`, "hex");
  let crc = 0n;
  for (const byte of body) {
    crc ^= BigInt(byte);
    for (let bit = 0; bit < 8; bit++) crc = (crc >> 1n) ^ (crc & 1n ? 0x95ac9329ac4bc9b5n : 0n);
  }
  return Buffer.concat([body, Buffer.from(new BigUint64Array([crc]).buffer)]);
}

test("a DUMP reads as what the server holds", async () => {
  expect((await checkDumps(redisProgram())).length).toBeGreaterThan(7);
});

test("the encodings of Redis 2.8 read as a server restores them, and a stream is not read", async () => {
  const redis = await startRedis();
  const old = {
    "linked list": "01 02 0161 c0fb",
    ziplist: "0a 10 10000000 0d000000 0200 000161 03f6 ff",
    "scores as text": "03 03 0161 03312e35 0162 fe 0163 ff",
  };
  for (const [key, hex] of Object.entries(old)) {
    await redis.client.restore(key, 0, payloadOf(hex));
    const [held, read] = await bothViews(redis.client, key, payloadOf(hex));
    expect(read).toEqual(held);
  }
  await redis.client.xadd("stream", "*", "a", "1");
  expect(readDump(await redis.client.dumpBuffer("stream"))).toBeUndefined();
  await redis.stop();
});
