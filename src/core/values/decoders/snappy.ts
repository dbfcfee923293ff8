import { Lz77Output, wrongSize } from "./lz77.ts";
import { type Budget, ByteReader, damaged } from "./reader.ts";

const [COMPRESSED, STORED, FIRST_SKIPPABLE] = [0x00, 0x01, 0x80];
const SNAPPY_JAVA_HEADER_BYTES = 16;

const CRC32C = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0x82f63b78 : crc >>> 1;
  return crc;
});

function maskedChecksum(bytes: Buffer): number {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = (CRC32C[(crc ^ (bytes[at] ?? 0)) & 0xff] ?? 0) ^ (crc >>> 8);
  return (((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0;
}

function readBlock(reader: ByteReader, output: Lz77Output): void {
  const end = output.length + Number(reader.varint());
  while (reader.left > 0 && output.length < end) {
    const tag = reader.byte();
    const size = tag >> 2;
    if ((tag & 3) === 0) output.literal(reader, (size < 60 ? size : reader.uintLE(size - 59)) + 1);
    else if ((tag & 3) === 1) output.copy(((tag >> 5) << 8) | reader.byte(), (size & 7) + 4);
    else output.copy(reader.uintLE((tag & 3) === 2 ? 2 : 4), size + 1);
  }
  if (output.length !== end || reader.left > 0) throw wrongSize();
}

function readChunk(reader: ByteReader, output: Lz77Output): void {
  const type = reader.byte();
  const chunk = new ByteReader(reader.take(reader.uintLE(3)));
  if (type >= FIRST_SKIPPABLE) return;
  const [start, checksum] = [output.length, chunk.uintLE(4)];
  if (type === COMPRESSED) readBlock(chunk, output);
  else if (type === STORED) output.literal(chunk, chunk.left);
  else throw damaged("a chunk has an unknown type");
  if (maskedChecksum(output.bytes(start)) !== checksum) throw damaged("its checksum is wrong");
}

/** One bare block, the framing format, or the stream of snappy-java. */
export function readSnappy(bytes: Buffer, budget: Budget): Buffer {
  const reader = new ByteReader(bytes);
  const output = new Lz77Output(budget.bytesLeft, () => budget.tooManyBytes());
  if (bytes.toString("latin1", 4, 10) === "sNaPpY") while (reader.left > 0) readChunk(reader, output);
  else if (bytes.toString("latin1", 0, 7) !== "\x82SNAPPY") readBlock(reader, output);
  else {
    reader.skip(SNAPPY_JAVA_HEADER_BYTES);
    while (reader.left > 0) readBlock(new ByteReader(reader.take(reader.uintBE(4))), output);
  }
  budget.spendBytes(output.length);
  return output.bytes();
}
