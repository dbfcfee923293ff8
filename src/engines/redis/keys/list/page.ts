import { KB } from "../../../../core/format.ts";
import type { Shown } from "../../../../core/values/pieces.ts";
import type { Arg } from "../../command.ts";
import { digestOfElements, fill, type Ranks, type Stretch, stretchAfter, stretchAt } from "../paging/ranked.ts";
import { type CollectionReading, requireForm, type Slice } from "../paging/reading.ts";
import { readStored } from "../paging/whole.ts";

/** Values repeat in a list, so a cursor knows its place by up to this many elements before it. */
const ANCHOR_ELEMENTS = 8;
/** How far to either side a place that has moved is looked for. */
const REACH = { elements: 1_000, bytes: 256 * KB };

const SHIFTED = {
  shifted: true,
  hint: "The list changed since the last page, so this page steps back, and may repeat elements.",
};

/** Where the last page ended, as the list stands now. In doubt it steps back, so that nothing is missed. */
async function resumeAt(
  reading: CollectionReading,
  ranks: Ranks,
  from: string[],
): Promise<{ start: number | Stretch; isSure: boolean }> {
  const [rank = 0, length = 0, size = 0] = from.map(Number);
  const digest = from[3];
  if (from[4]) ranks.hugeRank = Number(from[4]);
  const unmoved = await stretchAfter(reading, ranks, rank, { size, digest });
  const growth = (await reading.length) - length;
  if (unmoved && growth === 0) return { start: unmoved, isSure: true };
  ranks.hugeRank = undefined;
  if (size === 0) return { start: Math.max(0, rank + Math.min(growth, 0)), isSure: false };

  async function placesAround(middle: number, reach: number): Promise<number[]> {
    const start = Math.max(0, middle - size - reach);
    const { elements } = await stretchAt(reading, ranks, start, Math.max(1, middle + reach - start));
    const matches = [...elements.keys()].filter((at) => digestOfElements(elements.slice(at, at + size)) === digest);
    return matches.map((at) => start + at + size);
  }
  const reach = Math.floor(Math.min(REACH.elements, REACH.bytes / (reading.elementBytes ?? 1)));
  // Pushes and pops at the near end alone move every rank by the change in length, however large.
  const places = new Set((await Promise.all([placesAround(rank, reach), placesAround(rank + growth, 0)])).flat());
  return { start: places.size > 0 ? Math.min(...places) : 0, isSure: places.size === 1 };
}

export async function readList(reading: CollectionReading): Promise<Slice> {
  const { key, page, view, from } = reading;
  const value: Shown[] = [];
  const ranks: Ranks = {
    command: (rank, count) => [
      "LRANGE",
      key,
      ...(view.reverse ? [-rank - count, -rank - 1] : [rank, rank + count - 1]).map(String),
    ],
    isBackwards: view.reverse,
    add: ({ stored }, rank) => page.append(value, stored, view.reverse ? -rank - 1 : rank),
  };
  const { start, isSure } = from ? await resumeAt(reading, ranks, from) : { start: 0, isSure: true };
  const { rank, latest } = await fill(reading, ranks, start);
  const shown = { value, ...(!isSure && SHIFTED) };
  if (rank === undefined) return { shown };
  const length = await reading.length;
  const anchor = latest.slice(-ANCHOR_ELEMENTS);
  return {
    shown: { ...shown, omitted: Math.max(length - rank, 1) },
    next: [rank, length, anchor.length, digestOfElements(anchor), ranks.hugeRank ?? ""],
  };
}

export function readListElement(reading: CollectionReading, field: Arg): Promise<Slice> {
  return readStored(reading, ["LINDEX", reading.key, requireForm(field, /^-?\d+$/, "an index")]);
}
