/**
 * The notation of the command table:
 *
 *   key +key -key !key   a key that is read, added to, may lose something, or is replaced whole
 *   name  name?          any other argument; one that may be missing at the end
 *   (A x|B)              exactly one of these
 *   [A x|B|C* y]         options in any order, each at most once unless it has a *
 *   {x y}  {x y}?        repeated to the end, at least once or perhaps never
 *   #{x y}  @{x}         a count and then that many; as many as the last count
 */
export type Term = Slot | Choice | Repeat;
export type KeyMark = "" | "+" | "-" | "!";
export type Slot = { kind: "slot"; name: string; mark?: KeyMark; isOptional: boolean };
export type Choice = {
  kind: "choice";
  isRequired: boolean;
  branches: Map<string, { terms: Term[]; mayRepeat: boolean }>;
};
export type Repeat = { kind: "repeat"; times: "rest" | "counted" | "as before"; terms: Term[]; isOptional: boolean };

const KEY_MARKS: KeyMark[] = ["", "+", "-", "!"];
const TOKENS = /[#@]?\{|\}\??|[[\]()|]|[^\s[\](){}|]+/g;
const TIMES: Record<string, Repeat["times"]> = { "{": "rest", "#{": "counted", "@{": "as before" };

function choiceFrom(tokens: string[], isRequired: boolean): Choice {
  const branches: Choice["branches"] = new Map();
  do {
    const word = tokens.shift() ?? "";
    branches.set(word.replace("*", ""), { terms: termsFrom(tokens), mayRepeat: word.endsWith("*") });
  } while (tokens.shift() === "|");
  return { kind: "choice", isRequired, branches };
}

function termFrom(token: string, tokens: string[]): Term {
  if (token === "[" || token === "(") return choiceFrom(tokens, token === "(");
  const times = TIMES[token];
  if (times) return { kind: "repeat", times, terms: termsFrom(tokens), isOptional: tokens.shift() === "}?" };
  const mark = KEY_MARKS.find((each) => token === `${each}key`);
  return { kind: "slot", name: token.replace(/^[-+!]|\?$/g, ""), mark, isOptional: token.endsWith("?") };
}

/** Takes tokens up to the one that closes the enclosing group. */
function termsFrom(tokens: string[]): Term[] {
  const terms: Term[] = [];
  while (tokens.length > 0 && !/^[\])}|]/.test(tokens[0] ?? "")) terms.push(termFrom(tokens.shift() ?? "", tokens));
  return terms;
}

export function compileSyntax(syntax: string): Term[] {
  return termsFrom(syntax.match(TOKENS) ?? []);
}

/** The syntax in the style of the Redis manual. */
export function usageOf(syntax: string): string {
  return syntax
    .replace(/[-+!](?=key)|\*|@/g, "")
    .replace(/(\w+)\?/g, "[$1]")
    .replaceAll("#{", "how-many {")
    .replace(/\{([^{}]*)\}\?/g, "[$1 ...]")
    .replace(/\{([^{}]*)\}/g, "$1 ...");
}
