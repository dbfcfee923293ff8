import { readFileSync } from "node:fs";
import { decodeValue } from "../../../src/core/values/decoders/decode.ts";
import { mutated, randomOf } from "../../support/mutate.ts";

// Runs in a process of its own, so that the test can cap its time and measure its memory.
const [corpusFile, runs] = process.argv.slice(2);
const corpus = JSON.parse(readFileSync(corpusFile, "utf8")).map((hex) => Buffer.from(hex, "hex"));
const random = randomOf(16);
const outcomes = { decoded: 0, refused: 0 };
for (let run = 0; run < Number(runs); run++) {
  // node:zlib frees a decoder that failed only after the current turn.
  if (run % 500 === 0) await Bun.sleep(0);
  const input = mutated(corpus[run % corpus.length], random);
  try {
    const { bytes, decoded } = decodeValue(input);
    if (decoded.length === 1 && !/gzip|zlib|zstd|brotli|lz4|snappy|base64/.test(decoded[0])) JSON.parse(String(bytes));
    outcomes[decoded.length > 0 ? "decoded" : "refused"]++;
  } catch (error) {
    throw new Error(`${input.toHex()}: ${error.stack ?? error.message}`);
  }
}
const peakKb = Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]);
console.log(JSON.stringify({ ...outcomes, peakKb }));
