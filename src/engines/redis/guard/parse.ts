import { type Failure, invalid, refused } from "../../../core/failure.ts";
import type { Arg, Command } from "../command.ts";
import type { CommandEntry } from "./commands/group.ts";
import { type Choice, type KeyMark, type Repeat, type Slot, type Term, usageOf } from "./syntax.ts";

/** One argument, with its name in the syntax and its place in the command. */
type ParsedArgument = { name: string; arg: Arg; at: number; mark?: KeyMark };
export type Parsed = { entry: CommandEntry; found: ParsedArgument[]; options: string[] };
type ArgumentReader = Parsed & { command: Command; at: number; lastCount: number };

const INTEGER = { shape: /^-?\d{1,20}$/, what: "a whole number" };
/**
 * Arguments that are sized, or that stand where the server also looks for an option. Redis reads an option only up to
 * a NUL, so `MAXLEN\0` must not pass for an ID.
 */
const SHAPES = new Map([
  ...["count", "offset", "start", "stop", "index", "db", "time", "size"].map((name) => [name, INTEGER] as const),
  ["bit-offset", { shape: /^#?\d{1,20}$/, what: "a whole number" }],
  ["number", { shape: /^[-+]?([\d.][\w.+-]*|inf|infinity)$/i, what: "a number" }],
  ["id", { shape: /^(\*|\d+(-(\d+|\*))?)$/, what: "a stream ID" }],
  ["word", { shape: /^[^\0]*$/, what: "text without a NUL" }],
]);

export function textOf(arg: Arg): string {
  return typeof arg === "string" ? arg : arg.toString("latin1");
}

/** A name or option in upper case, or "" if it cannot be one. Unicode's case rules would turn `ſet` into `SET`. */
export function keywordOf(arg: Arg | undefined): string {
  const text = arg === undefined || arg.length > 40 ? "" : textOf(arg);
  return /^[!-~]+$/.test(text) ? text.toUpperCase() : "";
}

export function argsNamed({ found }: Parsed, name: string): Arg[] {
  return found.filter((each) => each.name === name).map((each) => each.arg);
}

export function hasOption({ options }: Parsed, ...names: string[]): boolean {
  return names.some((name) => options.includes(name));
}

function usageHint({ entry }: ArgumentReader): string {
  return `Write it as: ${entry.name} ${usageOf(entry.syntax)}`.trimEnd();
}

function unexpected(reader: ArgumentReader): Failure {
  const { entry, at, command } = reader;
  if (at >= command.length) return invalid(`${entry.name} needs more arguments.`, usageHint(reader));
  return refused(`Argument ${at} is not one that the guard allows for ${entry.name}.`, usageHint(reader));
}

function take(reader: ArgumentReader, name: string): Arg {
  const arg = reader.command[reader.at];
  if (arg === undefined) throw unexpected(reader);
  const expected = SHAPES.get(name);
  if (expected && !expected.shape.test(textOf(arg))) {
    if (textOf(arg).includes("\0")) throw unexpected(reader);
    throw invalid(`Argument ${reader.at} of ${reader.entry.name} must be ${expected.what}.`, usageHint(reader));
  }
  reader.at++;
  return arg;
}

function readSlot(reader: ArgumentReader, { name, mark, isOptional }: Slot): void {
  const { at } = reader;
  if (!isOptional || at < reader.command.length) reader.found.push({ name, arg: take(reader, name), at, mark });
}

function readChoice(reader: ArgumentReader, { branches, isRequired }: Choice): void {
  do {
    const word = keywordOf(reader.command[reader.at]);
    const branch = branches.get(word);
    if (!branch && isRequired) throw unexpected(reader);
    if (!branch) return;
    // The server obeys the last of a repeated option, and its own list of a command's keys may name the first.
    if (!isRequired && !branch.mayRepeat && reader.options.includes(word)) {
      throw refused(`${reader.entry.name} may have the option ${word} only once.`, usageHint(reader));
    }
    if (!reader.options.includes(word)) reader.options.push(word);
    reader.at++;
    readTerms(reader, branch.terms);
  } while (!isRequired);
}

/** A repeat ends with the arguments, at an option of the term that follows it, or with one left for a last slot. */
function isOver({ command, at }: ArgumentReader, next: Term | undefined): boolean {
  if (next?.kind === "choice" && next.branches.has(keywordOf(command[at]))) return true;
  return at >= command.length - (next?.kind === "slot" ? 1 : 0);
}

function readRepeat(reader: ArgumentReader, { times, terms, isOptional }: Repeat, next: Term | undefined): void {
  if (times === "rest") {
    if (!isOptional) readTerms(reader, terms);
    while (!isOver(reader, next)) readTerms(reader, terms);
    return;
  }
  if (times === "counted") reader.lastCount = Number(textOf(take(reader, "count")));
  if (reader.lastCount < 1) throw invalid(`A count in ${reader.entry.name} must be at least 1.`, usageHint(reader));
  for (let left = reader.lastCount; left > 0; left--) readTerms(reader, terms);
}

function readTerms(reader: ArgumentReader, terms: Term[]): void {
  let at = 0;
  for (const term of terms) {
    at++;
    if (term.kind === "slot") readSlot(reader, term);
    else if (term.kind === "choice") readChoice(reader, term);
    else readRepeat(reader, term, terms[at]);
  }
}

/** Accounts for every argument, or throws. */
export function parseCommand(entry: CommandEntry, command: Command): Parsed {
  const reader: ArgumentReader = { entry, found: [], options: [], command, at: entry.words.length, lastCount: 0 };
  readTerms(reader, entry.terms);
  if (reader.at < command.length) throw unexpected(reader);
  return reader;
}
