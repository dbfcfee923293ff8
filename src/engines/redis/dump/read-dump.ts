import { ByteReader, damaged, Undecodable } from "../../../core/values/decoders/reader.ts";
import { DUMP_FOOTER_BYTES } from "../command.ts";
import { parseScore } from "../replies.ts";
import { intsetItems, listpackItems, ziplistItems } from "./packed.ts";
import { readLength, readRdbString } from "./rdb-reader.ts";

/** `expiresAt` is in milliseconds since 1970. */
export type DumpedField = { field: Buffer; value: Buffer; expiresAt?: number };
type DumpedMember = { member: Buffer; score: number };

/** A list is in its order. The other collections are in whatever order the server wrote them. */
export type Dumped =
  | { type: "string"; value: Buffer }
  | { type: "list" | "set"; items: Buffer[] }
  | { type: "zset"; members: DumpedMember[] }
  | { type: "hash"; fields: DumpedField[] };

/** Valkey numbers its own types from where Redis 7.2 stopped, and its versions from 80. */
const FIRST_VALKEY_VERSION = 80;
const PLAIN_NODE = 1;
const SPECIAL_SCORES: Record<number, number> = { 253: Number.NaN, 254: Infinity, 255: -Infinity };

function repeated<T>(reader: ByteReader, readOne: (reader: ByteReader) => T): T[] {
  const all: T[] = [];
  for (let count = readLength(reader); count > 0; count--) all.push(readOne(reader));
  return all;
}

function inGroups<T>(items: Buffer[], size: number, make: (first: Buffer, second: Buffer, third?: Buffer) => T): T[] {
  if (items.length % size !== 0) throw damaged("an element is incomplete");
  const all: T[] = [];
  for (let at = 0; at < items.length; at += size) {
    const [first, second] = [items[at], items[at + 1]];
    if (first && second) all.push(make(first, second, items[at + 2]));
  }
  return all;
}

function textScore(reader: ByteReader): number {
  const length = reader.byte();
  return SPECIAL_SCORES[length] ?? parseScore(reader.take(length));
}

function fieldOf(field: Buffer, value: Buffer, expiresAt = 0): DumpedField {
  return expiresAt > 0 ? { field, value, expiresAt } : { field, value };
}

const list = (items: Buffer[]): Dumped => ({ type: "list", items });
const set = (items: Buffer[]): Dumped => ({ type: "set", items });
const hash = (fields: DumpedField[]): Dumped => ({ type: "hash", fields });
const packedHash = (items: Buffer[]): Dumped => hash(inGroups(items, 2, (field, value) => ({ field, value })));
const packedZset = (items: Buffer[]): Dumped => ({
  type: "zset",
  members: inGroups(items, 2, (member, score) => ({ member, score: parseScore(score) })),
});
const zset = (reader: ByteReader, readScore: (reader: ByteReader) => number): Dumped => ({
  type: "zset",
  members: repeated(reader, () => ({ member: readRdbString(reader), score: readScore(reader) })),
});

function quicklistNode(reader: ByteReader): Buffer[] {
  return readLength(reader) === PLAIN_NODE ? [readRdbString(reader)] : listpackItems(readRdbString(reader));
}

/** Each expiry counts from the earliest, plus one. Zero is none. */
function hashWithExpiry(reader: ByteReader): Dumped {
  const earliest = Number(reader.int64LE());
  return hash(
    repeated(reader, () => {
      const later = readLength(reader);
      return fieldOf(readRdbString(reader), readRdbString(reader), later && earliest + later - 1);
    }),
  );
}

function packedHashWithExpiry(reader: ByteReader): Dumped {
  reader.skip(8);
  const items = listpackItems(readRdbString(reader));
  return hash(inGroups(items, 3, (field, value, expiresAt) => fieldOf(field, value, Number(String(expiresAt)))));
}

type Readers = Record<number, (reader: ByteReader) => Dumped>;

/** By the first byte, which is RDB_TYPE_* in the servers' rdb.h. */
const COMMON_TYPES: Readers = {
  0: (reader) => ({ type: "string", value: readRdbString(reader) }),
  1: (reader) => list(repeated(reader, readRdbString)),
  2: (reader) => set(repeated(reader, readRdbString)),
  3: (reader) => zset(reader, textScore),
  4: (reader) => hash(repeated(reader, () => fieldOf(readRdbString(reader), readRdbString(reader)))),
  5: (reader) => zset(reader, () => reader.doubleLE()),
  10: (reader) => list(ziplistItems(readRdbString(reader))),
  11: (reader) => set(intsetItems(readRdbString(reader))),
  12: (reader) => packedZset(ziplistItems(readRdbString(reader))),
  13: (reader) => packedHash(ziplistItems(readRdbString(reader))),
  14: (reader) => list(repeated(reader, () => ziplistItems(readRdbString(reader))).flat()),
  16: (reader) => packedHash(listpackItems(readRdbString(reader))),
  17: (reader) => packedZset(listpackItems(readRdbString(reader))),
  18: (reader) => list(repeated(reader, quicklistNode).flat()),
  20: (reader) => set(listpackItems(readRdbString(reader))),
};
const REDIS_TYPES: Readers = { ...COMMON_TYPES, 24: hashWithExpiry, 25: packedHashWithExpiry };
const VALKEY_TYPES: Readers = {
  ...COMMON_TYPES,
  22: (reader) =>
    hash(repeated(reader, () => fieldOf(readRdbString(reader), readRdbString(reader), Number(reader.int64LE())))),
};

/** What a DUMP payload holds. Undefined for a stream, a module's type, an unknown encoding or a damaged payload. */
export function readDump(payload: Buffer): Dumped | undefined {
  if (payload.length <= DUMP_FOOTER_BYTES) return undefined;
  const reader = new ByteReader(payload.subarray(0, -DUMP_FOOTER_BYTES));
  const types =
    payload.readUInt16LE(payload.length - DUMP_FOOTER_BYTES) >= FIRST_VALKEY_VERSION ? VALKEY_TYPES : REDIS_TYPES;
  try {
    const dumped = types[reader.byte()]?.(reader);
    reader.end();
    return dumped;
  } catch (error) {
    if (error instanceof Undecodable) return undefined;
    throw error;
  }
}
