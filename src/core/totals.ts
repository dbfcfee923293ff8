export function sumOf<T>(items: Iterable<T>, amountOf: (item: T) => number): number {
  let sum = 0;
  for (const item of items) sum += amountOf(item);
  return sum;
}

/** The items with the largest amounts, largest first. */
export function topOf<T>(items: Iterable<T>, limit: number, amountOf: (item: T) => number): T[] {
  return [...items].sort((a, b) => amountOf(b) - amountOf(a)).slice(0, limit);
}
