import type { Arg, Command } from "../command.ts";
import type { Classified } from "./classified.ts";
import { DATA_GROUPS } from "./commands/data.ts";
import type { CommandEntry, CommandRow } from "./commands/group.ts";
import { INTERNAL_GROUP } from "./commands/internal.ts";
import { MODULE_GROUPS } from "./commands/modules.ts";
import { TRAITS } from "./commands/traits.ts";
import { keywordOf } from "./parse.ts";
import { compileSyntax } from "./syntax.ts";

type ListedCommand = { name: string; effect: Classified["effect"] };

let rows: Map<string, CommandRow> | undefined;
const entries = new Map<string, CommandEntry>();
const lastByName = new Map<Arg | undefined, CommandEntry>();

/** Built at the first command, so that starting costs nothing. */
function allRows(): Map<string, CommandRow> {
  if (rows) return rows;
  rows = new Map();
  for (const group of [...DATA_GROUPS, ...MODULE_GROUPS, INTERNAL_GROUP]) {
    for (const part of ["reads", "creators", "writes"] as const) {
      const effect = part === "reads" ? "read" : "write";
      const creates = part === "creators" ? group.type : undefined;
      for (const [names, syntax] of Object.entries(group[part] ?? {})) {
        for (const name of names.split(",")) rows.set(name, { name, syntax, effect, creates, group });
      }
    }
  }
  return rows;
}

export function entryNamed(name: string): CommandEntry | undefined {
  const row = entries.has(name) ? undefined : allRows().get(name);
  if (row) {
    const isInternal = row.group === INTERNAL_GROUP;
    const own = TRAITS.filter(([names]) => names.split(",").includes(name)).map(([, traits]) => traits);
    const traits = Object.assign({ isFromModule: MODULE_GROUPS.includes(row.group) }, ...own);
    entries.set(name, { ...row, words: name.split(" "), terms: compileSyntax(row.syntax), isInternal, traits });
  }
  return entries.get(name);
}

export function entryOf([first, second]: Command): CommandEntry | undefined {
  // The tools spell their commands as the table does, which spares folding their case.
  const known = lastByName.get(first);
  if (known && (known.words.length === 1 || known.words[1] === second)) return known;
  const name = keywordOf(first);
  const entry = entryNamed(name) ?? entryNamed(`${name} ${keywordOf(second)}`);
  if (entry) lastByName.set(name, entry);
  return entry;
}

/** The subcommands of `name` that raw calls may use. */
export function subcommandsOf(name: string): string[] {
  const own = [...allRows().values()].filter((row) => row.name.startsWith(`${name} `) && row.group !== INTERNAL_GROUP);
  return own.map((row) => row.name);
}

function list(isInternal: boolean): ListedCommand[] {
  return [...allRows().values()]
    .filter((row) => (row.group === INTERNAL_GROUP) === isInternal)
    .map(({ name, effect }) => ({ name: name.toLowerCase().replace(" ", "|"), effect }));
}

/** What raw calls may use, named as an ACL rule names it: `get`, `object|encoding`. A module's names have a dot. */
export function allowedCommands(): ListedCommand[] {
  return list(false);
}

/** What only diagnosis and undo may use. */
export function internalCommands(): ListedCommand[] {
  return list(true);
}
