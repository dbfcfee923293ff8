import { ObjectFields, textOrBytes, timeText, type Value } from "./graph.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, Undecodable } from "./reader.ts";

/**
 * MessagePack has no signature, and short text in GBK or Shift-JIS is often valid MessagePack. So each item adds about
 * as many bits of evidence as it is rarer in text and random bytes than in real data, and a guess needs this many.
 */
const ENOUGH_EVIDENCE = 9;
const TIMESTAMP_TYPE = -1;

function timestampOf(data: Buffer): string | undefined {
  if (data.length === 4) return timeText(data.readUInt32BE(), 0);
  if (data.length === 8) return timeText(data.readUIntBE(3, 5) % 2 ** 34, data.readUInt32BE() >>> 2);
  return data.length === 12 ? timeText(Number(data.readBigInt64BE(4)), data.readUInt32BE()) : undefined;
}

/** Nothing is allocated for what a header claims, only for what was read. */
export function readMsgpack(bytes: Buffer, budget: Budget, isGuess: boolean): Value {
  const reader = new ByteReader(bytes);
  let evidence = 0;

  function weighed<T>(bits: number, value: T): T {
    evidence += bits;
    return value;
  }

  function binary(length: number): Buffer {
    budget.spendItems(CONTAINER_ITEMS);
    return reader.take(length);
  }

  function string(length: number): Value {
    const text = textOrBytes(reader.take(length));
    budget.spendItems(typeof text === "string" ? 1 : CONTAINER_ITEMS);
    if (typeof text !== "string") return weighed(-2, text);
    return weighed(/^[\p{L}\p{N} -~]{2}/u.test(text) ? 2 + 1.4 * text.length : 0, text);
  }

  function float(value: number, bits: number): number {
    return weighed(value === 0 || (Math.abs(value) > 1e-6 && Math.abs(value) < 1e15) ? bits : -2, value);
  }

  function extension(length: number): Value {
    const type = reader.intBE(1);
    const data = binary(length);
    budget.spendItems(CONTAINER_ITEMS * 2);
    const time = type === TIMESTAMP_TYPE ? timestampOf(data) : undefined;
    return time ? weighed(10, time) : weighed(-2, new ObjectFields().add("$extension", type).add("data", data));
  }

  function items(count: number): Value[] {
    budget.spendItems(CONTAINER_ITEMS);
    budget.enter();
    const list: Value[] = [];
    while (list.length < count) list.push(item());
    budget.leave();
    return list;
  }

  function map(count: number): ObjectFields {
    const fields = new ObjectFields();
    budget.spendItems(CONTAINER_ITEMS);
    budget.enter();
    while (fields.names.length < count) {
      const name = item();
      if (typeof name === "string") evidence += /^[\w$@]/.test(name) ? 11 : name === "" ? -4 : 0;
      else if (typeof name === "object") evidence -= 8;
      else if (typeof name === "number" && name >= 32 && name < 128) evidence -= 1;
      fields.add(name, item());
    }
    budget.leave();
    return fields;
  }

  function item(): Value {
    budget.spendItems(1);
    const code = reader.byte();
    if (code < 0x80) return weighed(code < 0x20 && code !== 0x0a && code !== 0x0d ? 3 : 0, code);
    if (code < 0x90) return map(code - 0x80);
    if (code < 0xa0) return items(code - 0x90);
    if (code < 0xc0) return string(code - 0xa0);
    if (code >= 0xe0) return code - 0x100;
    if (code === 0xc1) throw reader.unexpected();
    if (code <= 0xc3) return weighed(3, code === 0xc0 ? null : code === 0xc3);
    if (code <= 0xc6) return weighed(3, binary(reader.uintBE(1 << (code - 0xc4))));
    if (code <= 0xc9) return extension(reader.uintBE(1 << (code - 0xc7)));
    if (code === 0xca) return float(reader.floatBE(), 4);
    if (code === 0xcb) return float(reader.doubleBE(), ENOUGH_EVIDENCE);
    if (code <= 0xcf) return weighed(3, code === 0xcf ? reader.uint64BE() : reader.uintBE(1 << (code - 0xcc)));
    if (code <= 0xd3) return weighed(2, code === 0xd3 ? reader.int64BE() : reader.intBE(1 << (code - 0xd0)));
    if (code <= 0xd8) return extension(1 << (code - 0xd4));
    if (code <= 0xdb) return string(reader.uintBE(1 << (code - 0xd9)));
    const count = weighed(ENOUGH_EVIDENCE, reader.uintBE(code % 2 ? 4 : 2));
    return code <= 0xdd ? items(count) : map(count);
  }

  try {
    const value = item();
    reader.end();
    // In Latin-1, "¥12345" and "© 2024 Inc" are short strings too, but no word follows such a sign.
    const isLatin1 = typeof value === "string" && bytes.length <= 32 && !/^\p{L}\P{Lu}{2}|^[A-Z_]+$/u.test(value);
    if (!isGuess || (evidence >= ENOUGH_EVIDENCE && !isLatin1)) return value;
  } catch (error) {
    // Katakana in Shift-JIS reads as maps inside maps, which is no reason to call it too deep.
    if (!isGuess || !(error instanceof Undecodable) || evidence >= 0) throw error;
  }
  throw damaged("it could as well be text or random bytes");
}
