/** Gives the stricter of two values of a guard, or nothing if no value can honour both. */
export type Stricter<T> = (own: T, outside: T) => T | undefined;

export const onWins: Stricter<boolean> = (own, outside) => own || outside;
export const offWins: Stricter<boolean> = (own, outside) => own && outside;
export const lowerWins: Stricter<number> = Math.min;

/** For values of which neither is stricter, such as two certificate authorities. */
export function ownWins<T>(own: T): T {
  return own;
}

export function laterWins<T>(loosestFirst: readonly T[]): Stricter<T> {
  return (own, outside) => (loosestFirst.indexOf(outside) > loosestFirst.indexOf(own) ? outside : own);
}

export const commonItems: Stricter<string[]> = (own, outside) => own.filter((item) => outside.includes(item));

/** The keys that start with a prefix of each list. An empty list would mean every key, so it is no answer. */
export const commonPrefixes: Stricter<string[]> = (own, outside) => {
  const inside = (inner: string[], outer: string[]): string[] =>
    inner.filter((each) => outer.some((start) => each.startsWith(start)));
  const common = [...new Set([...inside(own, outside), ...inside(outside, own)])];
  return common.length > 0 ? common : undefined;
};
