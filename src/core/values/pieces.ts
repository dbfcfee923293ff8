import { isUtf8 } from "node:buffer";
import { cutText } from "../truncate.ts";

/** Stored bytes as a result shows them: text if they are UTF-8, and otherwise base64. */
export type Shown = string | { base64: string };

/** `used` is how many of the bytes are shown. */
export type ShownPiece = { shown: Shown; used: number };

const BASE64_WRAPPER_BYTES = '{"base64":""}'.length;

/** The most bytes that a piece can show, and a little more, to tell whether the value goes on. */
export function windowOf(maxChars: number, maxBytes: number): number {
  return Math.min(maxChars * 4, maxBytes) + 4;
}

function isContinuation(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}

/** Leaves off the last character, which the end of the window may have split. */
function withoutLastCharacter(bytes: Buffer): Buffer {
  let end = bytes.length - 1;
  while (end > bytes.length - 4 && isContinuation(bytes[end])) end--;
  return bytes.subarray(0, end);
}

/** A part of a text, without the characters that its cut ends may have split. `skipped` counts bytes at its start. */
export function wholeCharacters(
  bytes: Buffer,
  isCutAtStart: boolean,
  isCutAtEnd: boolean,
): { text: Buffer; skipped: number } {
  let skipped = 0;
  while (isCutAtStart && skipped < 3 && isContinuation(bytes[skipped])) skipped++;
  const text = bytes.subarray(skipped);
  return { text: isCutAtEnd && (text.at(-1) ?? 0) > 127 ? withoutLastCharacter(text) : text, skipped };
}

/**
 * The longest start of `bytes` within both limits. It never splits a character, and is never empty for lack of room.
 * It masks nothing: stored bytes are shown through `Masks`.
 */
export function firstPiece(bytes: Buffer, maxChars: number, maxBytes: number): ShownPiece {
  const room = Math.max(maxBytes, 2 * BASE64_WRAPPER_BYTES);
  const size = windowOf(maxChars, room);
  const window = bytes.length < size ? bytes : withoutLastCharacter(bytes.subarray(0, size));
  if (isUtf8(window)) {
    const whole = window.toString();
    const shown = cutText(whole, maxChars, room);
    return { shown, used: shown.length === whole.length ? window.length : Buffer.byteLength(shown) };
  }
  const groups = Math.max(1, Math.floor(Math.min(maxChars, room - BASE64_WRAPPER_BYTES) / 4));
  const start = bytes.subarray(0, groups * 3);
  return { shown: { base64: start.toString("base64") }, used: start.length };
}
