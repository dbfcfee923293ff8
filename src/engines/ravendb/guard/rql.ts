import type { Settings } from "../../../config/table.ts";
import { refused } from "../../../core/failure.ts";
import { isWritable } from "../access.ts";
import { checkWritableCollection } from "./document.ts";
import { aliasesOf, filterClause, isClause, loadClause, type Outline, outlineOf } from "./rql-outline.ts";
import { clauseAt, hasCommentMark, PASS_AS_PARAMETER, spell, type Token, tokenize } from "./rql-tokens.ts";
import { guardScript, NO_DELETES, patchRules, type ScriptRules } from "./script.ts";
import { ESCAPE_KEYS, REASONS, SCRIPT_KINDS } from "./script-names.ts";

const FILTER_WORDS = ["filter", "and", "or", "not", "in", "exists"];
const PLAIN_NAME = /^[\p{L}_][\p{L}\p{Nd}_]*$/u;

/** Guards the JavaScript of one block. `before` and `after` make it a whole script. */
function guardBlock(block: Token, before: string, after: string, rules: ScriptRules): Token {
  const whole = after ? "ObjectExpression" : before ? "FunctionDeclaration" : "BlockStatement";
  const guarded = guardScript(before + block.text + after, { ...rules, whole });
  const text = guarded.slice(before.length, guarded.length - after.length);
  if (!guarded.startsWith(before) || hasCommentMark(text) || tokenize(text).length !== 1) {
    throw refused("The server could end this script at another place than JavaScript does.", PASS_AS_PARAMETER);
  }
  return { ...block, text };
}

function guardDeclaration(declaration: Token[], rules: ScriptRules): Token[] {
  const [, kind, name, ...rest] = declaration;
  const block = rest.pop();
  const hasPlainHead = /^\((?:[\p{L}_][\p{L}\p{Nd}_]*,?)*\)$/u.test(rest.map((token) => token.text).join(""));
  if (block?.kind !== "block" || name?.kind !== "word" || !hasPlainHead) {
    throw refused("A declaration must read `declare function name(a, b) { ... }`.");
  }
  // A time-series function holds RQL that only reads.
  if (kind?.word === "timeseries" && !rules.writes) return declaration;
  if (kind?.word !== "function") throw refused("Only functions may be declared here.");
  return declaration.with(-1, guardBlock(block, `function ${name.text}${spell(rest)}`, "", rules));
}

export const FILTER_ADVICE =
  "In a `filter`, spell the fields as the document does, with their case. Use >= and <= for a range, and " +
  "Lines.Product or Tags for the items of an array.";

/** The server compiles a filter clause to JavaScript, so its calls are script calls. */
function checkFilter(outline: Outline, functions: string[]): void {
  const tokens = filterClause(outline);
  for (const [at, { kind, text, word }] of tokens.entries()) {
    const isMember = tokens[at - 1]?.text === ".";
    if (!isMember && /^(between |all in$|\[ \]$)/i.test(`${text} ${tokens[at + 1]?.text}`)) {
      throw refused(
        "In a filter, the server silently matches nothing with `between`, `all in` or `[]`.",
        FILTER_ADVICE,
      );
    }
    if (kind === "symbol" || tokens[at + 1]?.text !== "(") continue;
    const isKnown = isMember
      ? kind === "word" && !REASONS.has(text) && ![...ESCAPE_KEYS, "delete", "call", "apply"].includes(text)
      : FILTER_WORDS.includes(word) || functions.includes(text) || SCRIPT_KINDS.projection.names.has(text);
    if (!isKnown) throw refused(`A filter may not call ${text.slice(0, 60)}.`, NO_DELETES);
  }
}

function guardQuery(outline: Outline, rules: ScriptRules, settings: Settings): string {
  const { declarations, tokens } = outline;
  const isVectorSearch = (token: Token, at: number): boolean =>
    token.word === "vector" && tokens[at + 2]?.word === "search";
  if (!settings["ravendb.allow-vector-search"] && tokens.some(isVectorSearch)) {
    throw refused(
      "vector.search can call a paid model and store its embeddings, and the setting ravendb.allow-vector-search is off.",
      "Use search() or a filter.",
    );
  }
  const functions = declarations.map((declaration) => declaration[2]?.text ?? "");
  checkFilter(outline, functions);
  const declared = declarations.flatMap((each) => guardDeclaration(each, { ...rules, bound: functions }));
  const inner = { ...rules, bound: [...functions, ...aliasesOf(outline)], self: outline.alias?.text };
  const clauses = tokens.map((token, at) => {
    if (token.kind !== "block") return token;
    if (rules.writes && at === outline.updateAt) return guardBlock(token, "", "", inner);
    if (!rules.writes && /^(select|distinct)$/.test(tokens[at - 1]?.word ?? ""))
      return guardBlock(token, "(", ")", inner);
    throw refused(
      "Braces may stand only after `declare function`, after `select` in a read, or after `update` in a patch.",
    );
  });
  return spell([...declared, ...clauses]);
}

/** The server pastes an alias into its script as it stands, so a quoted one could carry code. */
function checkAlias({ alias }: Outline): void {
  if (alias?.kind === "string") throw refused("An alias must be a plain name, without quotes.");
}

/** Throws a refusal, or gives the text to send. */
export function guardReadQuery(query: string, settings: Settings): string {
  const outline = outlineOf(query);
  if (outline.updateAt >= 0) {
    const hint = isWritable(settings) ? "Call preview_patch_by_query." : "This environment is read-only.";
    throw refused("This tool only reads, and the query has an update clause.", hint);
  }
  checkAlias(outline);
  return guardQuery(outline, SCRIPT_KINDS.projection, settings);
}

/** A patch query must be plain, because the server turns its alias and its load clause into script text. */
function checkPatchClauses(outline: Outline): void {
  const { tokens, alias, clausesStart, updateAt } = outline;
  const shape = "from Collection [as alias] [where ...] [load path as name] update { script } [limit n]";
  if (updateAt < 0) throw refused("The query has no update clause.", `Give \`script\`, or write: ${shape}`);
  const other = ["filter", "group", "select", "include"].find((keyword) => clauseAt(tokens, keyword) >= 0);
  if (other)
    throw refused(`A patch query cannot have a ${other} clause.`, `Put an \`if\` in the script. The form is: ${shape}`);

  // The server also takes `load_x` for `load _x`, and a field named load for the clause.
  const loadAt = tokens.findIndex(
    (token, at) =>
      /^load(_|$)/.test(token.word) && tokens[at - 1]?.text !== "." && !/^[=<>!]$/.test(tokens[at + 1]?.text ?? ""),
  );
  const loaded = loadAt < 0 ? [] : tokens.slice(loadAt + 1, updateAt - 1);
  const isPlain =
    (!alias || PLAIN_NAME.test(alias.text)) &&
    isClause(tokens[clausesStart]) &&
    loaded.length === loadClause(outline).length &&
    loaded.every((token) => PLAIN_NAME.test(token.text) || /^[.,[\]]$/.test(token.text)) &&
    /^((limit|offset) ?[$\p{L}\p{Nd}_, ]+)?$/iu.test(spell(tokens.slice(updateAt + 1)));
  if (!isPlain) throw refused(`A patch query must read: ${shape}`, "Write aliases and load paths without quotes.");
}

export function guardPatchQuery(query: string, settings: Settings): { text: string; source: string } {
  const outline = outlineOf(query);
  checkPatchClauses(outline);
  if (!outline.isIndex) checkWritableCollection(outline.source);
  return { text: guardQuery(outline, patchRules(settings), settings), source: outline.source };
}
