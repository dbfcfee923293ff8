import { Lz77Output, wrongSize } from "./lz77.ts";
import { type Budget, ByteReader, damaged } from "./reader.ts";

const FRAME_MAGIC = 0x184d2204;
const [HAS_DICTIONARY, HAS_CHECKSUM, HAS_SIZE, HAS_BLOCK_CHECKSUMS] = [0x01, 0x04, 0x08, 0x10];
const STORED_BLOCK = 2 ** 31;

function readBlock(block: Buffer, output: Lz77Output): void {
  const reader = new ByteReader(block);
  function lengthOf(nibble: number): number {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = reader.byte();
    return length;
  }
  for (;;) {
    const token = reader.byte();
    output.literal(reader, lengthOf(token >> 4));
    if (reader.left === 0) return;
    output.copy(reader.uintLE(2), lengthOf(token & 15) + 4);
  }
}

function check(bytes: Buffer, checksum: number): void {
  if (Bun.hash.xxHash32(bytes) !== checksum) throw damaged("its checksum is wrong");
}

function readFrame(reader: ByteReader, output: Lz77Output): void {
  const start = output.length;
  if (reader.uintLE(4) !== FRAME_MAGIC) throw reader.unexpected();
  const flags = reader.byte();
  if (flags & HAS_DICTIONARY) throw damaged("it needs a dictionary");
  reader.skip(1);
  const size = flags & HAS_SIZE ? Number(reader.int64LE()) : undefined;
  reader.skip(1);
  for (let header = reader.uintLE(4); header !== 0; header = reader.uintLE(4)) {
    const block = reader.take(header % STORED_BLOCK);
    if (flags & HAS_BLOCK_CHECKSUMS) check(block, reader.uintLE(4));
    if (header >= STORED_BLOCK) output.literal(new ByteReader(block), block.length);
    else readBlock(block, output);
  }
  if (flags & HAS_CHECKSUM) check(output.bytes(start), reader.uintLE(4));
  if (size !== undefined && size !== output.length - start) throw wrongSize();
}

/** Frames, or one block after its size: little-endian from Python and PHP, big-endian from Redisson. */
export function readLz4(bytes: Buffer, budget: Budget): Buffer {
  const reader = new ByteReader(bytes);
  const sizes = [reader.uintLE(4), bytes.readUInt32BE()];
  const isFrame = sizes[0] === FRAME_MAGIC;
  const limit = isFrame ? budget.bytesLeft : Math.min(budget.bytesLeft, Math.max(...sizes));
  const output = new Lz77Output(limit, () => (limit === budget.bytesLeft ? budget.tooManyBytes() : wrongSize()));
  if (isFrame) for (reader.at = 0; reader.left > 0; ) readFrame(reader, output);
  else readBlock(bytes.subarray(4), output);
  if (!isFrame && !sizes.includes(output.length)) throw wrongSize();
  budget.spendBytes(output.length);
  return output.bytes();
}
