import { refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { filterClause, outlineOf } from "./rql-outline.ts";
import { applyEdits, type TextEdit } from "./run-time-checks.ts";

const MAX_ITEMS = 5_000;
const COMPARISON = /^[=<>!]$/;

/**
 * In a filter the server takes an array for one value, which equals nothing. So each array in `in (...)` becomes one
 * parameter for each item, and a comparison with an array is refused.
 */
export function spreadFilterLists(query: string, given: Reply = {}): { query: string; parameters: Reply } {
  const tokens = filterClause(outlineOf(query));
  const parameters = { ...given };
  const edits: TextEdit[] = [];
  const listOf = (text = ""): unknown[] | undefined => {
    const value = text.startsWith("$") && given[text.slice(1)];
    return Array.isArray(value) ? value.flat(Infinity) : undefined;
  };
  let made = 0;
  function parameterFor(item: unknown): string {
    while (Object.hasOwn(parameters, `p${made}`)) made++;
    parameters[`p${made}`] = item;
    return `$p${made}`;
  }

  for (let at = 0; at < tokens.length; at++) {
    if ([at - 1, at + 1].some((side) => COMPARISON.test(tokens[side]?.text ?? "")) && listOf(tokens[at]?.text)) {
      throw refused("A filter cannot compare a field with an array.", "Write `Field in ($name)`.");
    }
    if (tokens[at]?.word !== "in" || tokens[at + 1]?.text !== "(") continue;
    const start = tokens[++at]?.end ?? 0;
    const members = [""];
    for (at++; at < tokens.length && tokens[at]?.text !== ")"; at++) {
      if (tokens[at]?.text === ",") members.push("");
      else members.push(`${members.pop()}${tokens[at]?.text}`);
    }
    const end = tokens[at]?.start;
    if (end === undefined || !members.some(listOf)) continue;
    const items = members.flatMap((member) => listOf(member)?.map(parameterFor) ?? member);
    if (made > MAX_ITEMS) throw refused(`A filter's arrays may hold ${MAX_ITEMS} items in all.`, "Ask in parts.");
    edits.push({ start, end, text: items.join(",") });
  }
  return { query: applyEdits(query, edits), parameters };
}
