import { invalid } from "../../core/failure.ts";
import type { Reply } from "../../core/tool.ts";
import { isJsonObject, parseExact } from "../../core/values/exact-json.ts";
import { holdsMask, maskRefusal } from "../../core/values/mask-arguments.ts";

export function isSameJson(a: unknown, b: unknown): boolean {
  return JSON.stringify(a ?? null) === JSON.stringify(b ?? null);
}

/** A tool argument that must hold a JSON object. */
export function objectArgument(name: string, text = "{}"): Reply {
  const value = parseExact(text);
  if (!isJsonObject(value)) throw invalid(`The argument ${name} must be a JSON object.`);
  // JSON's escapes can hide a mask from the check of the argument's text.
  if (countMasks(value) > 0) throw maskRefusal(`The argument ${name}`);
  return value;
}

/** How many names and strings hold a mask. */
export function countMasks(value: unknown): number {
  return leavesOf(value)
    .filter((leaf) => typeof leaf === "string" && holdsMask(leaf))
    .toArray().length;
}

/** Every member name and plain value, at any depth. */
export function* leavesOf(root: unknown): Generator<unknown> {
  const pending = [root];
  while (pending.length > 0) {
    const value = pending.pop();
    if (Array.isArray(value)) for (const item of value) pending.push(item);
    else if (isJsonObject(value)) for (const member of Object.entries(value)) pending.push(...member);
    else yield value;
  }
}

function digitsOf(spelling: string): string {
  return spelling
    .replace(/e.*|\D/gi, "")
    .replace(/^0+/, "")
    .replace(/(?<!0)0+$/, "");
}

/** Whether a decimal number would lose digits in JavaScript, in which the server runs scripts. */
export function wouldRound(spelling: string): boolean {
  const value = Number(spelling);
  // Many programs print a double with 17 digits, where JavaScript needs fewer for the same double.
  const isPrintedDouble = !Number.isInteger(value) && digitsOf(value.toPrecision(17)) === digitsOf(spelling);
  return !isPrintedDouble && digitsOf(String(value)) !== digitsOf(spelling);
}

export function without(record: Reply, names: string[]): Reply {
  return Object.fromEntries(Object.entries(record).filter(([name]) => !names.includes(name)));
}

/** Drops the members that are null or empty, which are most of a definition. */
export function compact(record: Reply): Reply {
  return Object.fromEntries(
    Object.entries(record).filter(([, value]) => !/^(null|\{\}|\[\])$/.test(JSON.stringify(value))),
  );
}
