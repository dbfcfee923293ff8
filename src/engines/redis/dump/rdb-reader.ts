import { Lz77Output, wrongSize } from "../../../core/values/decoders/lz77.ts";
import { ByteReader, damaged } from "../../../core/values/decoders/reader.ts";
import { readInteger } from "./packed.ts";

const SPECIAL = 0xc0;
const LZF = 0xc3;

/** A number of 6, 14, 32 or 64 bits. */
export function readLength(reader: ByteReader): number {
  const first = reader.byte();
  if (first < 0x40) return first;
  if (first < 0x80) return ((first & 0x3f) << 8) | reader.byte();
  if (first > 0x81) throw reader.unexpected();
  return first === 0x80 ? reader.uintBE(4) : Number(reader.uint64BE());
}

function lzfDecompress(compressed: Buffer, size: number): Buffer {
  const reader = new ByteReader(compressed);
  const output = new Lz77Output(size, wrongSize);
  while (reader.left > 0) {
    const control = reader.byte();
    if (control < 32) output.literal(reader, control + 1);
    else {
      const length = (control >> 5) + (control >> 5 === 7 ? reader.byte() : 0);
      output.copy((((control & 31) << 8) | reader.byte()) + 1, length + 2);
    }
  }
  if (output.length !== size) throw wrongSize();
  return output.bytes();
}

/** Plain, compressed, or stored as an integer. */
export function readRdbString(reader: ByteReader): Buffer {
  if ((reader.peek() ?? 0) < SPECIAL) return reader.take(readLength(reader));
  const encoding = reader.byte();
  if (encoding < LZF) return readInteger(reader, 1 << (encoding - SPECIAL));
  if (encoding > LZF) throw damaged("a string has an unknown encoding");
  const [compressedSize, size] = [readLength(reader), readLength(reader)];
  return lzfDecompress(reader.take(compressedSize), size);
}
