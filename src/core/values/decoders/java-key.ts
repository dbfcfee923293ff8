import { isUtf8 } from "node:buffer";
import { decodeValue } from "./decode.ts";

const JAVA_SIGNATURE = Buffer.from("aced0005", "hex");
const MAX_TEXT_BYTES = 64 * 1024;

/** The text of a name that Java serialised, as Spring's RedisTemplate does, after any prefix that a cache put first. */
export function javaKeyText(name: Buffer): string | undefined {
  const start = name.indexOf(JAVA_SIGNATURE);
  if (start < 0 || !isUtf8(name.subarray(0, start))) return undefined;
  const { bytes, decoded } = decodeValue(name.subarray(start), MAX_TEXT_BYTES);
  if (decoded.length === 0) return undefined;
  const text = bytes.toString();
  return name.toString("utf8", 0, start) + (decoded.length === 1 && text.startsWith('"') ? JSON.parse(text) : text);
}
