import { ByteReader, damaged } from "../../../core/values/decoders/reader.ts";

// The compact encodings of small collections. Each stores text that looks like an integer as that integer.

const END = 0xff;
const ZIPLIST_HEADER_BYTES = 10;
const LISTPACK_HEADER_BYTES = 6;
const ZIPLIST_INTEGER_BYTES: Record<number, number> = { 192: 2, 208: 4, 224: 8, 240: 3, 254: 1 };
const LISTPACK_INTEGER_BYTES: Record<number, number> = { 241: 2, 242: 3, 243: 4, 244: 8 };

function digitsOf(value: number | bigint): Buffer {
  return Buffer.from(String(value));
}

export function readInteger(reader: ByteReader, size: number | undefined): Buffer {
  if (size !== 8 && !(size && size <= 4)) throw damaged("an integer has no size");
  return digitsOf(size === 8 ? reader.int64LE() : reader.intLE(size));
}

export function intsetItems(bytes: Buffer): Buffer[] {
  const reader = new ByteReader(bytes);
  const size = reader.uintLE(4);
  const items: Buffer[] = [];
  for (let count = reader.uintLE(4); count > 0; count--) items.push(readInteger(reader, size));
  reader.end();
  return items;
}

function itemsOf(bytes: Buffer, headerBytes: number, readItem: (reader: ByteReader) => Buffer): Buffer[] {
  const reader = new ByteReader(bytes, headerBytes);
  const items: Buffer[] = [];
  while (reader.peek() !== END) items.push(readItem(reader));
  reader.byte();
  reader.end();
  return items;
}

/** Until Redis 6.2. An item starts with the size of the one before it. */
export function ziplistItems(bytes: Buffer): Buffer[] {
  return itemsOf(bytes, ZIPLIST_HEADER_BYTES, (reader) => {
    if (reader.byte() === 0xfe) reader.skip(4);
    const code = reader.byte();
    if (code < 0x40) return reader.take(code);
    if (code < 0x80) return reader.take(((code & 0x3f) << 8) | reader.byte());
    if (code === 0x80) return reader.take(reader.uintBE(4));
    return code > 0xf0 && code < 0xfe ? digitsOf(code - 0xf1) : readInteger(reader, ZIPLIST_INTEGER_BYTES[code]);
  });
}

function listpackItem(reader: ByteReader): Buffer {
  const code = reader.byte();
  if (code < 0x80) return digitsOf(code);
  if (code < 0xc0) return reader.take(code & 0x3f);
  // A signed integer of 13 bits.
  if (code < 0xe0) return digitsOf((((code << 8) | reader.byte()) << 19) >> 19);
  if (code < 0xf0) return reader.take(((code & 0x0f) << 8) | reader.byte());
  return code === 0xf0 ? reader.take(reader.uintLE(4)) : readInteger(reader, LISTPACK_INTEGER_BYTES[code]);
}

/** From Redis 7. An item ends with its own size, seven bits a byte. */
export function listpackItems(bytes: Buffer): Buffer[] {
  return itemsOf(bytes, LISTPACK_HEADER_BYTES, (reader) => {
    const start = reader.at;
    const item = listpackItem(reader);
    const size = reader.at - start;
    // Servers differ over sizes that just fill their bytes: some write a zero byte in front.
    if (reader.peek() === 0) reader.skip(1);
    reader.skip(Math.ceil((32 - Math.clz32(size)) / 7));
    return item;
  });
}
