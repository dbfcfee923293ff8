import type { Reply } from "../../../core/tool.ts";
import { spellingOf } from "../../../core/values/exact-json.ts";
import { filterClause, outlineOf } from "../guard/rql-outline.ts";
import { clauseAt, spell } from "../guard/rql-tokens.ts";
import { leavesOf, wouldRound } from "../json.ts";

const IN_SELECT =
  "The server ran this select in JavaScript, which rounds numbers of over 15 digits and drops trailing zeros. " +
  "For the stored digits, select plain fields without braces or functions, or call read_document.";
const IN_FILTER =
  "The server compares in JavaScript, which rounds numbers of over 15 digits, so this filter may confuse neighbours. " +
  "Check the rows, or use `where` on an index.";

function mayBeRounded(value: unknown): boolean {
  if (typeof value === "string") return /\d{16}/.test(value);
  const spelling = spellingOf(value);
  return spelling !== undefined && !Number.isSafeInteger(Number(spelling));
}

function isTooLong(spelling: string | undefined): boolean {
  return spelling !== undefined && (wouldRound(spelling) || Math.abs(Number(spelling)) > Number.MAX_SAFE_INTEGER);
}

/** Says so where the server's JavaScript may have changed a number. The stored digits cannot be told from the rows. */
export function roundingNote(query: string, parameters: Reply, rows: Reply[]): string | undefined {
  const outline = outlineOf(query);
  const selectAt = clauseAt(outline.tokens, "select");
  const selected = selectAt < 0 ? [] : outline.tokens.slice(selectAt);
  const functions = outline.declarations.filter((each) => each[1]?.word === "function").map((each) => each[2]?.text);
  const isScripted = selected.some(({ kind, text }) => kind === "block" || functions.includes(text));
  const fields = rows.map(({ "@metadata": _, ...rest }) => rest);
  const filter = filterClause(outline);
  const passed = filter.flatMap(({ text }) => (text.startsWith("$") ? [parameters[text.slice(1)]] : []));
  const typed = spell(filter.filter(({ kind }) => kind === "symbol")).match(/\d+(\.\d+)?/g) ?? [];
  const notes = [
    isScripted && leavesOf(fields).some(mayBeRounded) && IN_SELECT,
    [...typed, ...leavesOf(passed).map(spellingOf)].some(isTooLong) && IN_FILTER,
  ];
  return notes.filter(Boolean).join(" ") || undefined;
}
