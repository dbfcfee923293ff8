import type { Command } from "../command.ts";
import type { Classified, KeyUse } from "./classified.ts";
import { argsNamed, hasOption, type Parsed, textOf } from "./parse.ts";

const ROLES = { "": "read", "+": "add", "-": "lose", "!": "lose" } as const;

/** Some commands that can lose data have forms in which they cannot. */
function isHarmless(parsed: Parsed): boolean {
  const { harmless } = parsed.entry.traits;
  if (!harmless) return false;
  if (harmless.lacking) return argsNamed(parsed, harmless.lacking).length === 0;
  return harmless.with ? hasOption(parsed, ...harmless.with) : !hasOption(parsed, ...(harmless.without ?? []));
}

export function keysOf(parsed: Parsed): KeyUse[] {
  const losesNothing = isHarmless(parsed);
  const keys: KeyUse[] = [];
  for (const { arg, mark, name } of parsed.found) {
    if (mark !== undefined) keys.push({ key: arg, role: losesNothing && mark !== "" ? "add" : ROLES[mark] });
    const target = keys.at(-1);
    if (name !== "db" || !target) continue;
    // MOVE names its key once for both databases. COPY has named its destination last.
    const db = Number(textOf(arg));
    if (keys.length === 1) keys.push({ ...target, db });
    else target.db = db;
  }
  return keys;
}

/** A write, with what the write path needs to know beyond its keys. */
export function classifyWrite(parsed: Parsed, command: Command, keys: KeyUse[]): Classified {
  const { name, creates, group, traits } = parsed.entry;
  const { parts } = traits;
  return {
    name,
    command,
    effect: "write",
    keys,
    creates,
    touches: parts && argsNamed(parsed, parts.argument).map((each): Command => [parts.read, keys[0]?.key ?? "", each]),
    beyondUndo: traits.hasUndo ? undefined : group.beyondUndo,
    parsed,
  };
}

/** How long the key has left after a command that sets its expiry. Infinity for any other. */
export function timeLeftAfter(parsed: Parsed, now: number): number {
  const [time] = argsNamed(parsed, "time");
  const { expiry } = parsed.entry.traits;
  return !expiry || time === undefined ? Infinity : Number(textOf(time)) * expiry.unit - (expiry.isTime ? now : 0);
}
