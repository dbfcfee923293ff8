import { invalid } from "../../failure.ts";
import { isJsonObject, segmentsOf, spellingOf } from "../exact-json.ts";
import type { WhereCondition } from "./condition.ts";
import { compareNumbers, isNumeric } from "./numbers.ts";
import { HIDDEN, type Subject, UNREADABLE } from "./subject.ts";

/** Undefined where the value could not be looked into, or only a secret could tell. */
type Verdict = boolean | undefined;
type Test = (subject: Subject) => Verdict;
export type Filter = { paths: string[][]; test: Test };

const ORDERS: Partial<Record<WhereCondition["op"], (order: number) => boolean>> = {
  lt: (order) => order < 0,
  le: (order) => order <= 0,
  gt: (order) => order > 0,
  ge: (order) => order >= 0,
};

/** A string, number, boolean or null as text. Undefined for anything else. */
export function scalarTextOf(part: unknown): string | undefined {
  if (typeof part === "string") return part;
  return part === null || typeof part === "boolean" ? String(part) : spellingOf(part);
}

function isEqual(text: string, wanted: string): boolean {
  return text === wanted || (isNumeric(wanted) && isNumeric(text) && compareNumbers(text, wanted) === 0);
}

/** Whether any text or number in a part, at any depth, passes. */
function anyLeaf(root: unknown, passes: (text: string) => boolean): Verdict {
  let verdict: Verdict = false;
  for (const pending = [root]; pending.length > 0; ) {
    const part = pending.pop();
    const text = scalarTextOf(part);
    if (text !== undefined && passes(text)) return true;
    if (part === UNREADABLE) verdict = undefined;
    else if (Array.isArray(part) || isJsonObject(part)) for (const member of Object.values(part)) pending.push(member);
  }
  return verdict;
}

/** A piece of a secret never matches, or it could be read a letter at a time. All of one does. */
function contains(subject: Subject, path: string[], wanted: string): Verdict {
  const part = subject.truePart(path);
  const isCollection = scalarTextOf(part) === undefined;
  // A list that holds 42 does not contain 4.
  const holds = (text: string): boolean =>
    isCollection && isNumeric(text) ? isEqual(text, wanted) : text.includes(wanted);
  const isThere = anyLeaf(part, holds);
  if (isThere && anyLeaf(part, (text) => text === wanted)) return true;
  // The answer must be the same whether or not the secret has that piece.
  if (!isCollection && subject.hiddenPart(path) === HIDDEN) return undefined;
  if (!isThere) return isThere;
  const isShown = (text: string): boolean => text.split(HIDDEN).some(holds);
  const shown = anyLeaf(subject.hiddenPart(path), isShown);
  return shown || subject.hasWholeSecret(path, wanted) || shown;
}

function ordered(subject: Subject, path: string[], wanted: string, passes: (order: number) => boolean): Verdict {
  const part = subject.hiddenPart(path);
  const text = part === null ? undefined : scalarTextOf(part);
  if (part === UNREADABLE || text?.includes(HIDDEN)) return undefined;
  if (text === undefined) return false;
  if (!isNumeric(wanted)) return passes(text < wanted ? -1 : Number(text > wanted));
  if (isNumeric(text)) return passes(compareNumbers(text, wanted));
  // A date is after "2024", but "unknown" is not above 30.
  return /^\d/.test(text) && passes(text < wanted ? -1 : 1);
}

function testOf({ op, value }: WhereCondition, path: string[]): Test {
  const needsValue = op !== "exists" && op !== "missing";
  if (needsValue && value === undefined) throw invalid(`In where, the op ${op} needs a value.`);
  if (!needsValue && value !== undefined && value !== "" && value !== "true") {
    throw invalid(`In where, the op ${op} takes no value.`, "Use exists or missing alone.");
  }
  const wanted = value ?? "";
  const passes = ORDERS[op];
  if (passes) return (subject) => ordered(subject, path, wanted, passes);
  if (op === "contains") return (subject) => contains(subject, path, wanted);
  return (subject) => {
    const part = subject.truePart(path);
    if (part === UNREADABLE) return undefined;
    if (!needsValue) return (part === undefined) === (op === "missing");
    const text = scalarTextOf(part);
    return part !== undefined && (text !== undefined && isEqual(text, wanted)) === (op === "eq");
  };
}

/** Checks the conditions, and gives a test that all of them must pass. */
export function filterOf(where: WhereCondition[]): Filter {
  const paths = where.map(({ path }) => segmentsOf(path, "A path in where"));
  const tests = where.map((condition, at) => testOf(condition, paths[at] ?? []));
  return {
    paths,
    test(subject) {
      let verdict: Verdict = true;
      for (const test of tests) {
        const result = test(subject);
        if (result === false) return false;
        verdict &&= result;
      }
      return verdict;
    },
  };
}
