import { type ByteReader, damaged, type Undecodable } from "./reader.ts";

/** The output of LZ4, Snappy or LZF: literals, and copies of earlier output. It grows only as far as it is filled. */
export class Lz77Output {
  private buffer = Buffer.allocUnsafe(256);
  length = 0;

  constructor(
    private readonly limit: number,
    private readonly pastLimit: () => Undecodable,
  ) {}

  private makeRoom(count: number): void {
    const needed = this.length + count;
    if (needed > this.limit) throw this.pastLimit();
    if (needed <= this.buffer.length) return;
    const larger = Buffer.allocUnsafe(Math.min(Math.max(needed, this.buffer.length * 4), this.limit));
    this.buffer.copy(larger, 0, 0, this.length);
    this.buffer = larger;
  }

  literal(reader: ByteReader, count: number): void {
    const start = reader.skip(count);
    this.makeRoom(count);
    this.length += reader.bytes.copy(this.buffer, this.length, start, start + count);
  }

  copy(distance: number, count: number): void {
    if (distance < 1 || distance > this.length) throw damaged("it refers to bytes before its start");
    this.makeRoom(count);
    const start = this.length - distance;
    // A copy that overlaps itself repeats its first part, so each round can take twice as much.
    for (const end = this.length + count; this.length < end; ) {
      const size = Math.min(end - this.length, this.length - start);
      this.buffer.copyWithin(this.length, start, start + size);
      this.length += size;
    }
  }

  bytes(from = 0): Buffer {
    return this.buffer.subarray(from, this.length);
  }
}

export function wrongSize(): Undecodable {
  return damaged("it does not have the size that it states");
}
