import { cutText } from "../../../core/truncate.ts";
import type { Masks } from "../../../core/values/masks.ts";

// Statements, plans, errors and log entries name a value in ways of their own. Any of them may be cut short.

const NAME = String.raw`(?:\w{1,63}|"[^"]{1,63}")`;
const LITERAL = "'[^']*(?:''[^']*)*(?:'|$)";
const CAST = String.raw`::[\w ]{1,30}(?:\(\d+\))?`;
/** `token = 'x'`, `(token)::text = ANY ('{x,y}'` and `config ->> 'token' IN ('x', 'y'`. */
const COMPARISON = new RegExp(
  String.raw`(?<!\w)(${NAME}|'\w+')((?:\)|${CAST}){0,4}\s*(?:=|<>|!=|~~\*?|\bi?like\b|\bin\b)\s*(?:(?:any|all)\s*)?[(\s]{0,3}(?:array\[)?E?)` +
    String.raw`(${LITERAL}(?:(?:${CAST})?\s*,\s*${LITERAL})*)`,
  "gi",
);
/** `ADD COLUMN token text NOT NULL DEFAULT 'x'`. */
const DEFAULT = new RegExp(
  String.raw`(?<=[(,]\s{0,20}|\b(?:add|alter|column)\s)(?!(?:column|table)\s)(${NAME})(\s[\w ()]{1,50}?\bdefault\s+)(${LITERAL})`,
  "gi",
);
const INSERT = /(\(([^()]{1,2000})\)\s*values\s*)(\([\s\S]*)/i;
/** In the detail of a unique or foreign key's error. */
const KEY = /(Key \((.{1,500}?)\)=\()(.*?)(\)(?: already| is | conflicts|$))/gm;
const FAILING_ROW = /(Failing row contains|Partition key of the failing row contains) \([\s\S]*/;

function unquoted(name: string): string {
  return name.trim().replace(/^["']|["']$/g, "");
}

/** Masks each string literal of a piece of SQL as a value of the column `name`. */
export function maskLiterals(masks: Masks, sql: string, name: string | undefined): string {
  return sql.replace(/'([^']*(?:''[^']*)*)('?)/g, (_, value, end) => `'${masks.text(value, [name])}${end}`);
}

/** Each literal of VALUES belongs to the column at its place. */
function maskTuples(masks: Masks, tuples: string, columns: string[]): string {
  let [depth, at] = [0, 0];
  return tuples.replace(new RegExp(`${LITERAL}|[()[\\],]`, "g"), (token) => {
    if (token.startsWith("'")) return maskLiterals(masks, token, columns[at]);
    if (token === ",") at += Number(depth === 1);
    else if (token === ")" || token === "]") depth--;
    else if (depth++ === 0) at = 0;
    return token;
  });
}

/** Masks what any text would have masked, and the values that SQL ties to a secret's column. */
export function maskSql(masks: Masks, text: string): string {
  if (!masks.isOn) return text;
  const underName = (_: string, name: string, between: string, values: string): string =>
    name + between + maskLiterals(masks, values, unquoted(name));
  const named = text
    .replace(INSERT, (_, lead, columns, tuples) => lead + maskTuples(masks, tuples, columns.split(",").map(unquoted)))
    .replace(COMPARISON, underName)
    .replace(DEFAULT, underName)
    .replace(KEY, (_, lead, columns: string, values: string, end) => {
      // A value can hold a comma, so the values of several columns are masked as one.
      const names = columns.match(/\w+/g) ?? [];
      return lead + names.reduce((shown, name) => masks.text(shown, [name]), values) + end;
    })
    .replace(FAILING_ROW, "$1 values that are not shown, since they have no names to mask them by.");
  return masks.text(named);
}

/** Masks a statement, and then cuts it to `maxBytes`. */
export function shortSql(masks: Masks, text: string, maxBytes: number): string {
  return cutText(maskSql(masks, text), Infinity, maxBytes);
}
