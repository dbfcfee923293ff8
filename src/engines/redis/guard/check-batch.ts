import type { Settings } from "../../../config/table.ts";
import type { Command } from "../command.ts";
import { checkCommand, isInsidePrefix } from "./check.ts";
import type { Classified, Origin } from "./classified.ts";

/** The place of the key in a read that has just one, straight after its name. Otherwise -1. */
function keyPlaceOf({ name, command, effect, keys }: Classified): number {
  const place = name.includes(" ") ? 2 : 1;
  return effect === "read" && keys.length === 1 && keys[0]?.key === command[place] ? place : -1;
}

function differsOnlyAt(place: number, command: Command, other: Command): boolean {
  if (command.length !== other.length) return false;
  for (let at = 0; at < command.length; at++) if (at !== place && command[at] !== other[at]) return false;
  return true;
}

/** Scans send the same read for thousands of keys. One of ours that differs from the last only in its key is not parsed again. */
export function checkCommands(commands: Command[], origin: Origin, settings: Settings): Classified[] {
  let parsed: Classified | undefined;
  let place = -1;
  return commands.map((command) => {
    const key = place > 0 ? command[place] : undefined;
    if (parsed && key !== undefined && differsOnlyAt(place, command, parsed.command) && isInsidePrefix(key, settings)) {
      return { name: parsed.name, command, effect: "read", keys: [{ key, role: "read" }] };
    }
    parsed = checkCommand(command, origin, settings);
    place = origin === "internal" ? keyPlaceOf(parsed) : -1;
    return parsed;
  });
}
