import { invalid, refused } from "../../../core/failure.ts";
import { clauseAt, spell, type Token, tokenize } from "./rql-tokens.ts";

/** A query, taken apart as far as the guard needs. */
export type Outline = {
  /** Each `declare`, from that word to its block. */
  declarations: Token[][];
  /** From `from` on. */
  tokens: Token[];
  /** The collection or index. */
  source: string;
  isIndex: boolean;
  alias: Token | undefined;
  /** Where the first clause after `from` starts. */
  clausesStart: number;
  /** The block of the update clause, or -1. */
  updateAt: number;
};

const CLAUSES = [
  "where",
  "group",
  "order",
  "load",
  "filter",
  "select",
  "include",
  "update",
  "limit",
  "offset",
  "filter_limit",
];

export function isClause(token: Token | undefined): boolean {
  return CLAUSES.includes(token?.word ?? "");
}

export function outlineOf(query: string): Outline {
  const all = tokenize(query);
  const declarations: Token[][] = [];
  let from = 0;
  while (all[from]?.word === "declare") {
    let last = from;
    while (last < all.length - 1 && all[last]?.kind !== "block") last++;
    declarations.push(all.slice(from, last + 1));
    from = last + 1;
  }
  const tokens = all.slice(from);
  const isIndex = tokens[1]?.word === "index";
  let at = isIndex ? 2 : 1;
  const name = tokens[at++];
  if (tokens[0]?.word !== "from" || (name?.kind !== "word" && name?.kind !== "string")) {
    throw refused(
      "An RQL query starts with `from Collection` or `from index 'Name'`, after any `declare function`.",
      "For example: from Orders where Freight > 10 select Company, Freight",
    );
  }
  if (tokens[at]?.word === "as") at++;
  const alias = isClause(tokens[at]) ? undefined : tokens[at++];
  const updateAt = tokens.findIndex((token, index) => token.kind === "block" && tokens[index - 1]?.word === "update");
  const source = name.kind === "string" ? name.text.slice(1, -1) : name.text;
  return { declarations, tokens, source, isIndex, alias, clausesStart: at, updateAt };
}

/** The tokens of the load clause, after that word. */
export function loadClause({ tokens }: Outline): Token[] {
  const start = clauseAt(tokens, "load");
  if (start < 0) return [];
  const end = tokens.findIndex((token, at) => at > start && isClause(token) && tokens[at - 1]?.text !== ".");
  return tokens.slice(start + 1, end < 0 ? undefined : end);
}

/** The tokens of the filter clause, after that word. */
export function filterClause({ tokens }: Outline): Token[] {
  const start = clauseAt(tokens, "filter");
  if (start < 0) return [];
  const end = tokens.findIndex(
    ({ word }, at) => at > start && (word === "select" || word === "include") && tokens[at - 1]?.text !== ".",
  );
  return tokens.slice(start + 1, end < 0 ? undefined : end);
}

/** The items of a `select`, `group by` or `order by`, which commas separate. */
export function clauseItems({ tokens }: Outline, keyword: "select" | "group" | "order"): Token[][] {
  const start = clauseAt(tokens, keyword);
  if (start < 0) return [];
  const items: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens.slice(/^(by|distinct)$/.test(tokens[start + 1]?.word ?? "") ? start + 2 : start + 1)) {
    const last = items.at(-1)?.at(-1);
    if (depth === 0 && isClause(token) && last && last.text !== "." && last.word !== "as") break;
    depth += token.text === "(" ? 1 : token.text === ")" ? -1 : 0;
    if (depth === 0 && token.text === ",") items.push([]);
    else items.at(-1)?.push(token);
  }
  return items;
}

/** The names that a query's scripts get: the aliases of `from` and of `load path [as] name`. */
export function aliasesOf(outline: Outline): string[] {
  const loaded = loadClause(outline).filter(
    (token, at, clause) => token.word !== "as" && (clause[at - 1]?.kind === "word" || clause[at - 1]?.text === "]"),
  );
  return [outline.alias, ...loaded].flatMap((token) => (token?.kind === "word" ? token.text : []));
}

function pagingStart(query: string, tokens: Token[]): number {
  return Math.min(...["limit", "offset"].map((keyword) => tokens[clauseAt(tokens, keyword)]?.start ?? query.length));
}

/** A query without its limit and offset, and how many results those skip. */
export function withoutPaging(
  query: string,
  parameters: Record<string, unknown> = {},
): { query: string; skip: number } {
  const { tokens } = outlineOf(query);
  const at = pagingStart(query, tokens);
  const paging = spell(tokens.filter(({ start }) => start >= at));
  const skip = /(?:offset|limit(?=[^,]*,)) ?([$\w]+)/i.exec(paging)?.[1] ?? "0";
  return { query: `${query.slice(0, at)}\n`, skip: Number(skip.startsWith("$") ? parameters[skip.slice(1)] : skip) };
}

/** Adds a script to a query as its update clause, which stands before any limit. */
export function withUpdate(query: string, script: string): string {
  const { tokens, updateAt } = outlineOf(query);
  if (updateAt >= 0) throw invalid("Give the script once: in `script`, or as the query's update clause.");
  const at = pagingStart(query, tokens);
  const block = `{\n${script}\n}`;
  if (tokenize(block).length > 1) throw refused("The script's braces do not match.", "Correct it and call again.");
  return `${query.slice(0, at)}\nupdate ${block} ${query.slice(at)}`;
}

/** The query that finds the documents that a patch query would change. */
export function withoutUpdate(query: string): string {
  const { tokens, updateAt } = outlineOf(query);
  const piece = (start: Token | undefined, end: Token | undefined): string =>
    query.slice(start?.start ?? query.length, end?.start);
  const loadAt = clauseAt(tokens, "load");
  return `${piece(tokens[0], tokens[loadAt < 0 ? updateAt - 1 : loadAt])} ${piece(tokens[updateAt + 1], undefined)}`;
}
