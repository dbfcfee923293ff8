/** A flat list, cut into groups of `size`. */
export function groupsOf<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** Cuts items into runs of at most `maxItems` that weigh at most `maxBytes`, so that no run keeps Redis for long. */
export function inBatches<T>(items: T[], maxItems: number, maxBytes: number, weigh: (item: T) => number): T[][] {
  const batches: T[][] = [];
  let bytes = Infinity;
  for (const item of items) {
    const weight = weigh(item);
    const last = batches.at(-1);
    const fits = last && last.length < maxItems && bytes + weight <= maxBytes;
    if (fits) last.push(item);
    else batches.push([item]);
    bytes = fits ? bytes + weight : weight;
  }
  return batches;
}
