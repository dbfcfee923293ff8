import { exists, getKeyIndexes } from "@ioredis/commands";
import { bytesOf } from "../command.ts";
import { keysOf } from "../guard/effects.ts";
import { keywordOf, parseCommand } from "../guard/parse.ts";
import { entryOf } from "../guard/table.ts";

/** Their arguments are channels, though they are routed as keys are. */
const SHARD_CHANNELS = ["spublish", "ssubscribe", "sunsubscribe"];
const KEY_COUNT_AT = new Map([
  ...["lmpop", "zmpop", "sdiffcard", "sunioncard"].map((name): [string, number] => [name, 0]),
  ...["eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro", "blmpop", "bzmpop"].map(
    (name): [string, number] => [name, 1],
  ),
]);

/** The arguments of another client's command that are surely keys. Any other might be a value. */
export function keysIn(command: Buffer[]): Buffer[] {
  const entry = entryOf(command);
  if (!entry) {
    // Scripts, blocking pops and others that this product never sends.
    const name = keywordOf(command[0]).toLowerCase();
    if (!exists(name) || SHARD_CHANNELS.includes(name)) return [];
    const args = command.slice(1);
    const texts = args.map((arg) => arg.toString("latin1", 0, 32));
    // Where the count of keys is wrong or the command is cut short, only the first is surely a key.
    const countAt = KEY_COUNT_AT.get(name) ?? -1;
    if (Number(texts[countAt]) >= args.length - countAt) texts[countAt] = "1";
    return getKeyIndexes(name, texts).flatMap((at) => args[at] ?? []);
  }
  try {
    return keysOf(parseCommand(entry, command)).map(({ key }) => bytesOf(key));
  } catch {
    // A long command is cut short, and then it no longer parses.
    return /^[{!+-]*key\b/.test(entry.syntax) ? command.slice(entry.words.length, entry.words.length + 1) : [];
  }
}
