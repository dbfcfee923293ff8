import * as v from "valibot";
import { type Budget, damaged } from "./reader.ts";

// The bundler would move an import of it to the program's start, where it costs 0.6 ms.
const {
  brotliDecompressSync,
  gunzipSync,
  inflateSync,
  zstdDecompressSync,
}: typeof import("node:zlib") = require("node:zlib");

type Decompress = (bytes: Buffer, options: { maxOutputLength: number; chunkSize: number; info: boolean }) => unknown;

/** What node:zlib gives with `info`, which its types do not say. */
const WithInfo = v.object({ buffer: v.instance(Buffer), engine: v.object({ bytesWritten: v.number() }) });

const CHUNK_BYTES = 16 * 1024;

/** Output of a known size is written in one piece, where joining chunks would take twice the memory. */
function readerOf(
  decompress: Decompress,
  sizeOf?: (bytes: Buffer) => number,
): (bytes: Buffer, budget: Budget) => Buffer {
  return (bytes, budget) => {
    let result: unknown;
    try {
      const chunkSize = Math.max(Math.min(sizeOf?.(bytes) ?? 0, budget.bytesLeft) + 1, CHUNK_BYTES);
      result = decompress(bytes, { maxOutputLength: Math.max(budget.bytesLeft, 1), chunkSize, info: true });
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      throw "code" in error && error.code === "ERR_BUFFER_TOO_LARGE" ? budget.tooManyBytes() : damaged(error.message);
    }
    const { buffer, engine } = v.parse(WithInfo, result);
    budget.spendBytes(buffer.length);
    if (engine.bytesWritten < bytes.length) throw damaged(`${bytes.length - engine.bytesWritten} bytes follow its end`);
    return buffer;
  };
}

export const readGzip = readerOf(gunzipSync, (bytes) => (bytes.length < 18 ? 0 : bytes.readUInt32LE(bytes.length - 4)));
export const readZlib = readerOf(inflateSync);
export const readZstd = readerOf(zstdDecompressSync);
export const readBrotli = readerOf(brotliDecompressSync);
