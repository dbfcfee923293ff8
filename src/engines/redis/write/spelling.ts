import type { Command } from "../command.ts";
import type { CheckedPart as Part } from "../dialect.ts";
import type { Origin } from "../guard/types.ts";
import type { Features } from "./features.ts";
import type { Fetch, Query } from "./queries.ts";
import { expiryCommands, expiryOf } from "./state.ts";

/** The commands that do the job of one, and which of their replies stands for it. */
export type Spelling = Query & { answer: number };

function lacksKeepTtl(command: Command, origin: Origin, features: Features): boolean {
  return origin !== "raw" && !features.keepTtl && command[0] === "SET" && command[3] === "KEEPTTL";
}

/** A raw command stays as typed, except for DEL. */
function spell(command: Command, origin: Origin, features: Features): Command[] {
  const [name, key = "", ...rest] = command;
  // DEL frees a large value while every other client waits.
  if (name === "DEL" || name === "UNLINK") return [[features.unlink ? "UNLINK" : "DEL", key, ...rest]];
  if (lacksKeepTtl(command, origin, features)) return [command.slice(0, 3)];
  return name === "RESTORE" && !features.restoreReplace ? [["DEL", key], command.slice(0, 4)] : [command];
}

/** Spells each command of a part as this server understands it. */
export async function spellPart(
  part: Part,
  db: number,
  origin: Origin,
  features: Features,
  fetch: Fetch,
): Promise<Spelling[]> {
  const { checked } = part;
  const spellings = checked.map(({ command }) => {
    const commands = spell(command, origin, features);
    return { db, commands, answer: commands.length - 1 };
  });
  if (part.keepsExpiry || checked.some(({ command }) => lacksKeepTtl(command, origin, features))) {
    const key = checked[0]?.keys[0]?.key ?? "";
    const [replies = []] = await fetch([{ db, commands: expiryCommands(key, features) }]);
    const expiresAt = expiryOf(replies, features);
    // Without the server's clock, only the time that is left can be trusted.
    const hasClock = features.expireAt && (features.expireTime || features.time);
    const again = hasClock ? ["PEXPIREAT", key, String(expiresAt)] : ["PEXPIRE", key, String(replies[0])];
    if (expiresAt > 0) spellings.at(-1)?.commands.push(again);
  }
  return spellings;
}
