import { damaged } from "./reader.ts";

/** Either alphabet, padded or not, in lines or not. */
export function readBase64(bytes: Buffer): Buffer {
  const text = bytes.toString("latin1");
  try {
    const alphabet = text.includes("-") || text.includes("_") ? "base64url" : "base64";
    const inner = Buffer.from(Uint8Array.fromBase64(text, { alphabet }).buffer);
    // An encoder leaves the spare bits of the last character empty, and writes no spaces.
    const last = text.slice(-8).replace(/[=\s]/g, "").at(-1);
    const expected = inner.subarray(-(inner.length % 3 || 3)).toBase64({ alphabet, omitPadding: true });
    if (last === expected.at(-1) && !text.includes(" ")) return inner;
  } catch {
    // The reason is the same.
  }
  throw damaged("it is not base64");
}
