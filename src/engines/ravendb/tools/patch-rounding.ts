import type { AnyNode } from "acorn";
import { refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { spellingOf } from "../../../core/values/exact-json.ts";
import { outlineOf } from "../guard/rql-outline.ts";
import { clauseAt } from "../guard/rql-tokens.ts";
import { keyOf, parseScript } from "../guard/syntax.ts";
import { leavesOf, wouldRound } from "../json.ts";

// The server runs a patch in JavaScript. That rounds each long number that the script copies or computes with, and
// those of any array that it so much as reads.

export const COMPUTED_FROM_ROUNDED =
  "The script computes in JavaScript, which holds about 15 digits, and the data has longer numbers. " +
  "Check the last digits of the new values. preview_put_document is exact.";

function isLong(leaf: unknown): boolean {
  return JSON.isRawJSON(leaf) && wouldRound(leaf.rawJSON);
}

export function holdsLongNumber(document: Reply): boolean {
  return leavesOf(document).some(isLong);
}

/** The values that `document` has more often than `other`. */
function surplusOf(document: Reply, other: Reply): unknown[] {
  const counts = new Map<string, number>();
  for (const key of leavesOf(other).map((leaf) => JSON.stringify(leaf))) counts.set(key, (counts.get(key) ?? 0) + 1);
  return [...leavesOf(document)].filter((leaf) => {
    const key = JSON.stringify(leaf);
    const left = counts.get(key) ?? 0;
    counts.set(key, left - 1);
    return left <= 0;
  });
}

/** Refuses a patch that stores a long number rounded. Gives true if a new number may come from a rounded one. */
export function checkRounding(id: string, before: Reply, after: Reply, hasLoaded: boolean): boolean {
  const rounded = new Set(
    leavesOf(before)
      .filter(isLong)
      .map((leaf) => Number(spellingOf(leaf))),
  );
  if (rounded.size === 0 && !hasLoaded) return false;
  const added = surplusOf(after, before);
  const numbers = added.flatMap((leaf) => (isLong(leaf) ? [] : (spellingOf(leaf) ?? [])));
  const inText = added.flatMap((leaf) =>
    typeof leaf === "string" ? (leaf.match(/-?\d[\d.]{14,}(?:e\+\d+)?/g) ?? []) : [],
  );
  if (
    [...numbers, ...inText.filter((spelling) => !wouldRound(spelling))].some((spelling) =>
      rounded.has(Number(spelling)),
    )
  ) {
    throw refused(
      `In ${id}, this patch would round a number that has more digits than the server's JavaScript can hold.`,
      "Leave that field or array alone, or use preview_put_document, which is exact.",
    );
  }
  return (
    numbers.some((spelling) => spelling.length > 15) || (numbers.length > 0 && surplusOf(before, after).some(isLong))
  );
}

/** A parameter, or a literal that nobody would compare an array with. */
function isGivenValue(node: AnyNode): boolean {
  return node.type === "Identifier" ? node.name.startsWith("$") : node.type === "Literal" && node.value !== null;
}

/** False for a patch that only sets or deletes fields, and compares them with given values. It rounds no stored number. */
export function canRound(query: string): boolean {
  const { tokens, updateAt, alias, declarations } = outlineOf(query);
  if (declarations.length > 0) return true;
  const { nodes, parentOf, freeNames } = parseScript(tokens[updateAt]?.text ?? "", () => false);
  function isHarmless(node: AnyNode): boolean {
    const parent = parentOf(node);
    if (parent.type === "MemberExpression") {
      return parent.object === node && !/^(\d+|length)$/.test(keyOf(parent) ?? "0") && isHarmless(parent);
    }
    if (parent.type === "AssignmentExpression") return parent.operator === "=" && parent.left === node;
    if (parent.type === "UnaryExpression") return parent.operator === "delete";
    if (parent.type === "CallExpression") return parent.callee.type === "Identifier" && parent.callee.name === "id";
    const isComparison = parent.type === "BinaryExpression" && /^([=!]==?|[<>]=?)$/.test(parent.operator);
    return isComparison && [parent.left, parent.right].some(isGivenValue);
  }
  const loads = clauseAt(tokens, "load") >= 0 || freeNames.some(({ name }) => name.startsWith("load"));
  const documents = [
    ...nodes.filter(({ type }) => type === "ThisExpression"),
    ...freeNames.filter(({ name }) => name === alias?.text),
  ];
  return loads || !documents.every(isHarmless);
}
