const NEWLINE = 0x0a;
const EDGE_BYTES = 200;

/**
 * Splits chunks into lines. A line above `maxBytes` is never held: `onTooLong` gets only its two ends, which is where
 * a request's id stands.
 */
export function createLineReader(
  maxBytes: number,
  onLine: (line: Buffer) => void,
  onTooLong: (start: string, end: string) => void,
): (chunk: Buffer) => void {
  let parts: Buffer[] = [];
  let bytes = 0;

  function keep(part: Buffer): void {
    parts.push(part);
    bytes += part.length;
    if (bytes <= maxBytes) return;
    const all = Buffer.concat(parts);
    parts = [Buffer.from(all.subarray(0, EDGE_BYTES)), Buffer.from(all.subarray(EDGE_BYTES).subarray(-EDGE_BYTES))];
  }

  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      keep(chunk.subarray(start, end));
      if (bytes > maxBytes) onTooLong(String(parts[0]), String(parts[1]));
      else onLine(parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts));
      parts = [];
      bytes = 0;
      start = end + 1;
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  };
}
