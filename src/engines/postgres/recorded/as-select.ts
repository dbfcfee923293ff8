import { parseOne, scan } from "../guard/tree.ts";
import { renumber } from "./normalised.ts";

type Clause = { word: string; text: string };

const CLAUSE_WORDS = ["update", "delete", "set", "from", "using", "where", "returning", "for"];

/** Splits at the key words that stand outside all brackets. The first clause has what comes before any. */
async function clausesOf(sql: string): Promise<Clause[]> {
  const bytes = Buffer.from(sql);
  const clauses: Clause[] = [{ word: "", text: "" }];
  let [depth, previous] = [0, ""];
  for (const { start, end, tokenName } of await scan(sql)) {
    const text = bytes.toString("utf8", start, end);
    if (tokenName.endsWith("COMMENT") || text === ";") continue;
    const word = text.toLowerCase();
    depth += Number(text === "(") - Number(text === ")");
    // As in IS DISTINCT FROM, and t.set.
    const isInExpression = previous === "distinct" || previous === ".";
    const last = clauses.at(-1);
    if (depth === 0 && CLAUSE_WORDS.includes(word) && !isInExpression) clauses.push({ word, text: "" });
    else if (last) last.text += previous === "." || text === "." ? text : ` ${text}`;
    previous = word;
  }
  return clauses;
}

/**
 * The SELECT that finds the rows of an UPDATE, a DELETE or a SELECT FOR UPDATE. Postgres plans those only for a role
 * that may run them.
 */
export async function asSelect(sql: string): Promise<string | undefined> {
  const { type, node } = await parseOne(sql);
  const clauses = await clausesOf(sql);
  if (type === "SelectStmt" && node.lockingClause) {
    const locking = clauses.findIndex(({ word }) => word === "for");
    const limit = / (limit|offset|fetch) .*/i.exec(clauses.at(-1)?.text ?? "")?.[0] ?? "";
    const kept = clauses.slice(0, locking).map(({ word, text }) => word + text);
    return renumber(kept.join(" ") + limit);
  }
  if (type !== "UpdateStmt" && type !== "DeleteStmt") return undefined;
  const textsOf = (...words: string[]): string[] =>
    clauses.filter(({ word }) => words.includes(word)).map(({ text }) => text);
  const where = textsOf("where").map((condition) => ` WHERE${condition}`);
  return renumber(`${textsOf("")} SELECT 1 FROM${textsOf("update", "from", "using").join(",")}${where}`);
}
