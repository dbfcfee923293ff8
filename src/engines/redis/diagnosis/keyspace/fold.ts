import { KB } from "../../../../core/format.ts";
import { sumOf } from "../../../../core/totals.ts";
import { hasPlaceholder, partsOf, RANDOM, VARIED } from "./shape.ts";
import { type PatternTally, regroup } from "./tally.ts";

/** A position in the name with more different words than this always counts as a value. */
const SURELY_VALUES = 200;
/** A word with fewer keys is too rare to be the name of a family. */
const FAMILY_KEYS = 20;

type SplitShape = { parts: string[]; tally: PatternTally };
/** The keys that have the same word at one place. */
type Branch = { word: string; items: SplitShape[]; keys: number; bytes: number };

function strengthOf(separator: string): number {
  return ":|#{}".includes(separator) ? 3 : separator === "/" ? 2 : 1;
}

/** A value reaches to the next separator that is as strong as the one before it: `user:john.doe:cart`. */
export function endOfValue(parts: string[], at: number): number {
  let strength = at > 0 ? strengthOf(parts[at - 1] ?? "") : 1;
  for (let next = 1; at === 0 && next < parts.length; next += 2) {
    strength = Math.max(strength, strengthOf(parts[next] ?? ""));
  }
  let end = at + 1;
  while (end < parts.length && strengthOf(parts[end] ?? "") < strength) end += 2;
  return end;
}

/** What tells one branch from another. For a random word, the rest of the value is used too. */
export function wordAt(parts: string[], at: number, end: number): string {
  return parts[at] === RANDOM ? parts.slice(at, end).join("") : (parts[at] ?? "");
}

/** The branches that go on in the same way as many others do, as tenants or users with their own keys. */
function lookAlikes(branches: Branch[], at: number, limit: number): Branch[] {
  const byRest = new Map<string, Set<Branch>>();
  for (const branch of branches) {
    for (const { parts } of branch.items) {
      const rest = parts.slice(at + 1).join("");
      const isTelling =
        /[a-z]{2}/i.test(rest) || (at > 0 && parts[at + 2] === VARIED && endOfValue(parts, at) > at + 1);
      if (isTelling) byRest.set(rest, (byRest.get(rest) ?? new Set()).add(branch));
    }
  }
  return [...byRest.values()].filter((alike) => alike.size > limit).flatMap((alike) => [...alike]);
}

/** The branches at one place that are values and not names. Without `limit`, only those beyond doubt. */
function valuesAmong(branches: Branch[], at: number, limit: number | undefined): Branch[] {
  const keys = sumOf(branches, (branch) => branch.keys);
  const bytes = sumOf(branches, (branch) => branch.bytes);
  const isWeighty = (branch: Branch): boolean => branch.bytes >= Math.max(64 * KB, bytes / 20);
  const isOutsized = (branch: Branch): boolean => isWeighty(branch) && branch.bytes / branch.keys > (10 * bytes) / keys;
  // Random values are all digits, or start with a separator, often enough to look like a family.
  const shareOf = ({ word }: Branch): number => (word === "" || hasPlaceholder(word) ? 0.25 : 0.01);
  const isFamily = (branch: Branch): boolean => branch.keys >= Math.max(FAMILY_KEYS, keys * shareOf(branch));
  const isRandom = ({ word }: Branch): boolean => word === RANDOM || word === VARIED;
  const minor = branches.filter((branch) => isRandom(branch) || !(isFamily(branch) || isOutsized(branch)));
  if (branches.length > SURELY_VALUES || branches.some(({ word }) => word === VARIED)) return minor;
  if (limit === undefined) return [];

  const rare = minor.filter((branch) => branch.keys < FAMILY_KEYS || hasPlaceholder(branch.word));
  const variety = sumOf(rare, (branch) => (isRandom(branch) ? branch.keys : 1));
  const before = branches[0]?.items[0]?.parts.slice(Math.max(0, at - 2), at) ?? [];
  const continuesValue = before[0] === VARIED && strengthOf(before[1] ?? "") < 3;
  const alike = branches.length > limit ? lookAlikes(branches, at, limit) : [];
  return [
    // Small families are common at the start of names, so there it takes more to call them values.
    ...(variety > limit || continuesValue
      ? rare.filter((branch) => at > 0 || branch.keys < 4 || isRandom(branch))
      : []),
    ...alike.filter((branch) => branch.keys < keys / 10 && !isOutsized(branch)),
  ];
}

function foldFrom(items: SplitShape[], at: number, limit: number | undefined): void {
  if (items.length < 2) return;
  for (const place of Map.groupBy(items, ({ parts }) => parts[endOfValue(parts, at)]).values()) {
    const byWord = Map.groupBy(place, ({ parts }) => wordAt(parts, at, endOfValue(parts, at)));
    const branches = [...byWord].map(([word, own]) => ({
      word,
      items: own,
      keys: sumOf(own, ({ tally }) => tally.keys),
      bytes: sumOf(own, ({ tally }) => tally.bytes),
    }));
    for (const branch of new Set(valuesAmong(branches, at, limit))) {
      for (const { parts } of branch.items) parts.splice(at, endOfValue(parts, at) - at, VARIED);
    }
  }
  const longer = items.filter(({ parts }) => parts.length > at + 2);
  for (const group of Map.groupBy(longer, ({ parts }) => `${parts[at]}${parts[at + 1]}`).values()) {
    foldFrom(group, at + 2, limit);
  }
}

/**
 * Finds, from left to right, the places where words vary too much to be names, and joins their shapes. `limit` is how
 * many rare words one place may have.
 */
export function fold(tallies: Map<string, PatternTally>, limit?: number): Map<string, PatternTally> {
  const items = [...tallies].map(([shape, tally]) => ({ parts: partsOf(shape), tally }));
  foldFrom(items, 0, limit);
  return regroup(items.map(({ parts, tally }) => [parts.join(""), tally]));
}
