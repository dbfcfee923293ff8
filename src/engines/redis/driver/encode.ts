import { isAscii } from "node:buffer";
import type { Command } from "../command.ts";

/** Most arguments are short, and turning a length into text costs more than the rest. */
const HEADERS = Array.from({ length: 128 }, (_, length) => `$${length}\r\n`);
const headerOf = (length: number): string => HEADERS[length] ?? `$${length}\r\n`;

/** Commands as RESP, in as few pieces as their binary arguments allow. Text is several times faster to write. */
export function encodeCommands(commands: Command[]): (string | Buffer)[] {
  const pieces: (string | Buffer)[] = [];
  let text = "";
  for (const command of commands) {
    text += `*${command.length}\r\n`;
    for (const arg of command) {
      if (typeof arg === "string") text += `${headerOf(Buffer.byteLength(arg))}${arg}\r\n`;
      else if (isAscii(arg)) text += `${headerOf(arg.length)}${arg.toString("latin1")}\r\n`;
      else {
        pieces.push(`${text}$${arg.length}\r\n`, arg);
        text = "\r\n";
      }
    }
  }
  pieces.push(text);
  return pieces;
}
