import { groupsOf } from "../../batches.ts";
import type { Command } from "../../command.ts";
import { digestOfNames } from "../../cursor.ts";
import { buffersOf } from "../../replies.ts";
import { addWhile } from "./page.ts";
import { type CollectionReading, fetchRange, stepOf } from "./reading.ts";

// Collections that are read by rank, counted from the end at which the reading began.

/** An element's stored bytes, and its score if it has one. */
type RankedElement = { stored: Buffer; score?: Buffer };

export type Ranks = {
  command(rank: number, count: number): Command;
  hasScores?: boolean;
  /** The reply is in the opposite of the reading order. */
  isBackwards?: boolean;
  /** An element that has proved too large to fetch, so that Redis is not made to copy it again. */
  hugeRank?: number;
  add(element: RankedElement, rank: number): unknown;
};

/** Elements from `rank` on. `isBlocked`: the one after them is too large to fetch. */
export type Stretch = { rank: number; elements: RankedElement[]; isBlocked?: boolean; isLast?: boolean };

export function digestOfElements(elements: RankedElement[]): string {
  return digestOfNames(elements.map(({ stored }) => stored));
}

export async function stretchAt(
  reading: CollectionReading,
  ranks: Ranks,
  rank: number,
  count: number,
): Promise<Stretch> {
  const { hugeRank = -1, isBackwards } = ranks;
  if (hugeRank >= rank && hugeRank < rank + count) {
    const before = hugeRank > rank ? await stretchAt(reading, ranks, rank, hugeRank - rank) : { rank, elements: [] };
    return { ...before, isBlocked: rank + before.elements.length === ranks.hugeRank };
  }
  const size = ranks.hasScores ? 2 : 1;
  const { items, isLast, cut } = await fetchRange(reading, ranks.command(rank, count), count, size);
  if (cut?.isBlocked) ranks.hugeRank = rank + (isBackwards ? cut.count - 1 - items.length : items.length / size);
  // What came is the far end of the stretch.
  if (cut && isBackwards) return stretchAt(reading, ranks, rank, cut.isBlocked ? count : items.length);
  const elements = groupsOf(buffersOf(items), size).flatMap(([stored, score]) => (stored ? [{ stored, score }] : []));
  return { rank, elements: isBackwards ? elements.reverse() : elements, isBlocked: cut?.isBlocked, isLast };
}

/**
 * The next page's elements, if the `size` before `rank` are still those that the last page ended with. One round trip
 * checks that and reads on.
 */
export async function stretchAfter(
  reading: CollectionReading,
  ranks: Ranks,
  rank: number,
  anchor: { size: number; digest: string | undefined },
): Promise<(Stretch & { before: RankedElement[] }) | undefined> {
  const stretch = await stretchAt(reading, ranks, rank - anchor.size, anchor.size + stepOf(reading));
  const before = stretch.elements.slice(0, anchor.size);
  if (digestOfElements(before) !== anchor.digest) return undefined;
  return { ...stretch, rank, elements: stretch.elements.slice(anchor.size), before };
}

/** Fills the page from a rank, or from elements at hand. Gives the next rank, unless none is left, and what it took. */
export async function fill(
  reading: CollectionReading,
  ranks: Ranks,
  from: number | Stretch,
): Promise<{ rank?: number; latest: RankedElement[] }> {
  const { page } = reading;
  let stretch = typeof from === "number" ? await stretchAt(reading, ranks, from, stepOf(reading)) : from;
  const length = await reading.length;
  let latest: RankedElement[] = [];
  for (;;) {
    const { elements, rank: first } = stretch;
    const taken = addWhile(elements, (element, at) => ranks.add(element, first + at));
    latest.push(...elements.slice(0, taken));
    let rank = first + taken;
    if (taken < elements.length) return { rank, latest };
    if (stretch.isBlocked && page.leaveOut({ rank })) {
      rank++;
      latest = [];
    }
    if (rank >= length || stretch.isLast) return { latest };
    if (page.wanted() <= 0) return { rank, latest };
    stretch = await stretchAt(reading, ranks, rank, stepOf(reading));
  }
}
