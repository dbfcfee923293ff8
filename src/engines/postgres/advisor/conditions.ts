/**
 * Reads the expressions of an EXPLAIN VERBOSE plan. Postgres prints them with every operation in brackets and every
 * column behind its table's alias, views and CTEs resolved, so splitting at the top level is all it takes.
 */

/** A column or an expression of one table, spelt as in CREATE INDEX. */
export type Key = { alias: string; text: string; columns: string[] };
export type ColumnUse = Key & { as: "equal" | "range" | "prefix" };
/** `either` holds one use for each arm of an OR: such indexes help only together. */
type Uses = { all: ColumnUse[]; either: ColumnUse[][] };

const NAME = `(?:"(?:[^"]|"")+"|[a-z_][a-z0-9_]*)`;
const QUOTED = /'[^']*'|"[^"]*"/g;
const LITERAL_OR_COLUMN = new RegExp(String.raw`'[^']*'|(?<!::|[\w"])(${NAME})\.(${NAME})(?![\w"(])`, "g");
const RELABELLED = new RegExp(String.raw`^\((${NAME}\.${NAME})\)::(?:text|bpchar)$`);
const MAX_DEPTH = 20;

/** The text with all that stands in quotes or brackets blanked out, at the same positions. */
function topLevel(text: string): string {
  let depth = 0;
  return text
    .replace(QUOTED, (quoted) => "_".repeat(quoted.length))
    .replace(/[([]|[)\]]|[^()[\]]+/g, (part) => {
      if (part === "(" || part === "[") return depth++ === 0 ? part : "_";
      if (part === ")" || part === "]") return --depth === 0 ? part : "_";
      return depth > 0 ? "_".repeat(part.length) : part;
    });
}

function unbracket(text: string): string {
  return /^\(_*\)$/.test(topLevel(text)) ? text.slice(1, -1) : text;
}

function split(text: string, separator: string): string[] {
  let start = 0;
  return topLevel(text)
    .split(separator)
    .map(({ length }) => {
      start += length + separator.length;
      return text.slice(start - length - separator.length, start - separator.length);
    });
}

function unquote(name: string): string {
  return name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name;
}

/** The expression as an index key, if it depends on one table and nothing else. */
export function keyOf(expression: string): Key | undefined {
  const bare = RELABELLED.exec(expression)?.[1] ?? expression;
  const aliases = new Set<string>();
  const columns: string[] = [];
  const text = bare.replace(LITERAL_OR_COLUMN, (literal, alias, column) => {
    if (!alias) return literal;
    aliases.add(unquote(alias));
    columns.push(column);
    return column;
  });
  const [alias] = aliases;
  if (!alias || aliases.size > 1 || /\$\d|(Sub|Init)Plan/.test(text.replace(QUOTED, ""))) return undefined;
  return { alias, text: text === columns[0] ? text : `(${unbracket(text)})`, columns: columns.map(unquote) };
}

function comparison(term: string): ColumnUse[] {
  const found = / (=|[<>]=?|~~) | IS NULL$/.exec(topLevel(term));
  const operator = found?.[1];
  const sides = found ? [term.slice(0, found.index), term.slice(found.index + found[0].length)] : [term];
  if (operator === "~~" && !/^'[^%_]/.test(sides[1] ?? "")) return [];
  const as = operator === "~~" ? "prefix" : /[<>]/.test(operator ?? "") ? "range" : "equal";
  const keys = sides.flatMap((side) => keyOf(side.replace(/^NOT /, "")) ?? []);
  // With no operator that an index serves, only a boolean column is of use.
  if (!found) return keys.filter(({ text }) => !text.startsWith("(")).map((key) => ({ ...key, as }));
  return keys[0]?.alias === keys[1]?.alias ? [] : keys.map((key) => ({ ...key, as }));
}

/** What a condition asks of columns that a btree index could answer. */
export function usesOf(condition: string, depth = 0): Uses {
  if (depth > MAX_DEPTH) return { all: [], either: [] };
  const inner = unbracket(condition);
  for (const word of [" AND ", " OR "]) {
    const parts = split(inner, word);
    if (parts.length === 1) continue;
    const uses = parts.map((part) => usesOf(part, depth + 1));
    if (word === " AND ") return { all: uses.flatMap(({ all }) => all), either: uses.flatMap(({ either }) => either) };
    const arms = uses.flatMap(({ all }) => all.slice(0, 1));
    return { all: [], either: arms.length === parts.length ? [arms] : [] };
  }
  return { all: comparison(inner), either: [] };
}

/** The leading sort keys that belong to one table. An index can be read backwards, so one direction needs no DESC. */
export function orderOf(sortKeys: string[]): Key[] {
  const keys: (Key & { order: string })[] = [];
  for (const sortKey of sortKeys) {
    const [order = ""] = /( DESC)?( NULLS (FIRST|LAST))?$/.exec(sortKey) ?? [];
    const key = keyOf(unbracket(sortKey.slice(0, sortKey.length - order.length)));
    if (!key || key.alias !== (keys[0] ?? key).alias) break;
    keys.push({ ...key, order });
  }
  const isBackwards = keys.every(({ order }) => order === " DESC");
  return keys.map(({ order, ...key }) => (isBackwards ? key : { ...key, text: key.text + order }));
}
