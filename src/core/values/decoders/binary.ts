import { isUtf8 } from "node:buffer";

/** Whether one of the first `count` bytes is a control character that text does not use. */
export function hasControlByte(bytes: Uint8Array, count: number = bytes.length): boolean {
  for (let at = Math.min(count, bytes.length) - 1; at >= 0; at--) {
    const byte = bytes[at] ?? 0;
    if (byte < 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) return true;
  }
  return false;
}

export function isPlainText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !hasControlByte(bytes);
}
