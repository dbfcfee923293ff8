import { isAscii } from "node:buffer";
import type { Command } from "../command.ts";

/** Commands as RESP, in as few pieces as their binary arguments allow. Text is several times faster to write. */
export function encodeCommands(commands: Command[]): (string | Buffer)[] {
  const pieces: (string | Buffer)[] = [];
  let text = "";
  for (const command of commands) {
    text += `*${command.length}\r\n`;
    for (const arg of command) {
      if (typeof arg === "string") text += `$${Buffer.byteLength(arg)}\r\n${arg}\r\n`;
      else if (isAscii(arg)) text += `$${arg.length}\r\n${arg.toString("latin1")}\r\n`;
      else {
        pieces.push(`${text}$${arg.length}\r\n`, arg);
        text = "\r\n";
      }
    }
  }
  pieces.push(text);
  return pieces;
}
