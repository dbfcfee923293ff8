/** One command as MONITOR shows it. `address` is `lua` for a command that a script ran. */
export type Monitored = { time: number; db: number; address: string; command: Buffer[] };

const [QUOTE, BACKSLASH, LETTER_X] = [0x22, 0x5c, 0x78];
const ESCAPES = new Map([..."nrtab"].map((letter, at) => [letter.charCodeAt(0), "\n\r\t\x07\b".charCodeAt(at)]));
const HEAD = /^(\d+\.\d+) \[(\d+) (.*?)\] "/;

function unescaped(text: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(text.length);
  let length = 0;
  for (let at = 0; at < text.length; at++) {
    let byte = text[at] ?? 0;
    if (byte === BACKSLASH) {
      byte = text[++at] ?? 0;
      if (byte === LETTER_X) {
        byte = Number.parseInt(text.toString("latin1", at + 1, at + 3), 16);
        at += 2;
      } else byte = ESCAPES.get(byte) ?? byte;
    }
    bytes[length++] = byte;
  }
  return bytes.subarray(0, length);
}

/** The first quote from `from` on that no backslash escapes. */
function closingQuote(line: Buffer, from: number): number {
  for (let at = line.indexOf(QUOTE, from); at >= 0; at = line.indexOf(QUOTE, at + 1)) {
    let backslashes = 0;
    while (line[at - backslashes - 1] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return -1;
}

/** Reads `1700000000.123456 [0 10.0.0.7:5120] "GET" "caf\xc3\xa9"`. Undefined for anything else. */
export function parseMonitorLine(line: Buffer): Monitored | undefined {
  const [head, time, db, address] = HEAD.exec(line.toString("latin1", 0, 256)) ?? [];
  if (!head || address === undefined) return undefined;
  const command: Buffer[] = [];
  for (let start = head.length; start < line.length; ) {
    const end = closingQuote(line, start);
    if (end < 0) return undefined;
    const text = line.subarray(start, end);
    command.push(text.includes(BACKSLASH) ? unescaped(text) : text);
    start = end + '" "'.length;
  }
  return { time: Number(time), db: Number(db), address, command };
}
