import { expect, test } from "bun:test";
import { brotliCompressSync, deflateSync } from "node:zlib";
import { useRedis } from "../../support/world.ts";

const world = useRedis();
const hex = (digits) => Buffer.from(digits, "hex");
const JSON_TEXT = '{"name":"Ann"}';

test("every reader loads and runs in the product", async () => {
  const name = Buffer.from(JSON_TEXT).toHex();
  const samples = {
    "base64,zlib": Buffer.from(deflateSync(JSON_TEXT).toBase64()),
    brotli: brotliCompressSync(JSON_TEXT),
    lz4: hex(`0e000000e0${name}`),
    snappy: hex(`0e34${name}`),
    msgpack: hex("81a46e616d65a3416e6e"),
    pickle: hex("80047d8c046e616d658c03416e6e732e"),
    php: Buffer.from('a:1:{s:4:"name";s:3:"Ann";}'),
    igbinary: hex("00000002140111046e616d651103416e6e"),
    marshal: hex("04087b063a096e616d652208416e6e"),
  };
  for (const [layers, bytes] of Object.entries(samples)) {
    await world.client.set("value", bytes);
    const result = await world.call("redis_get_value", { key: "value", decode: true });
    expect(result).toMatchObject({ value: JSON_TEXT, decoded: layers.split(",") });
  }
  await world.client.rpush("others", hex("aced0005740003416e6e"), hex("0a03416e6e1007"));
  const { rows } = await world.call("redis_find", { key: "others", select: [""] });
  expect(rows.map(({ value }) => value)).toEqual(["Ann", { 1: "Ann", 2: 7 }]);
});

test("the tool list's entry for redis_find stays small", async () => {
  const { tools } = await world.product.client.listTools();
  expect(JSON.stringify(tools.find(({ name }) => name === "redis_find")).length).toBeLessThanOrEqual(1_050);
});
