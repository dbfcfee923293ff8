import { MB } from "../../../../core/format.ts";
import { endOfValue, fold, wordAt } from "./fold.ts";
import { joinVaried, partsOf, shapeOf, VARIED } from "./shape.ts";
import { emptyTally, type PatternTally, regroup } from "./tally.ts";

export const MAX_SHAPES = 4_000;
const RARE_WORDS = 20;
/** A word that fills 1% of a window is a family that began late, as on another node of a cluster. */
const WINDOW = { sightings: 2_000, family: 20 };

/** Sorts names into patterns, in bounded memory. */
export type Patterns = {
  /** The tally that a key belongs to. It is good until the next `compact`. */
  tallyOf(name: string, bytes: number): PatternTally;
  /** Makes room, if there are too many shapes. */
  compact(): void;
  /** The patterns so far, by shape. */
  result(): Map<string, PatternTally>;
};

/** Calls `visit` for each place in a shape. If it answers true, the value there becomes VARIED. */
function rewrite(shape: string, visit: (place: string, word: string) => boolean): string {
  const parts = partsOf(shape);
  let start = "";
  for (let at = 0; at < parts.length; at += 2) {
    const end = endOfValue(parts, at);
    if (visit(`${start}\0${parts[end] ?? ""}`, wordAt(parts, at, end))) parts.splice(at, end - at, VARIED);
    start += parts[at] + (parts[at + 1] ?? "");
  }
  return start;
}

function cutAfter(shape: string, words: number): string {
  const parts = partsOf(shape);
  return parts.length > 2 * words ? parts.slice(0, 2 * words).join("") + VARIED : shape;
}

function shrink(tallies: Map<string, PatternTally>): Map<string, PatternTally> {
  let fewer = fold(tallies);
  if (fewer.size > MAX_SHAPES / 2) fewer = fold(fewer, RARE_WORDS);
  for (const words of [8, 5, 3, 2, 1, 0]) {
    if (fewer.size <= MAX_SHAPES / 2) break;
    fewer = regroup([...fewer].map(([shape, tally]) => [cutAfter(shape, words), tally]));
  }
  return fewer;
}

/** For each position that holds values, the words that keep a pattern of their own there. */
function namesByPlace(shapes: string[]): Map<string, Set<string>> {
  const words = new Map<string, Set<string>>();
  for (const shape of shapes) {
    rewrite(shape, (place, word) => !words.set(place, (words.get(place) ?? new Set()).add(word)));
  }
  return new Map([...words].filter(([, names]) => names.has(VARIED)));
}

export function createPatterns(): Patterns {
  let tallies = new Map<string, PatternTally>();
  let names = new Map<string, Set<string>>();
  const recent = new Map<string, number>();
  let sightings = 0;

  function isValue(place: string, word: string): boolean {
    const known = names.get(place);
    if (!known || known.has(word)) return false;
    if (++sightings % WINDOW.sightings === 0) recent.clear();
    const id = place + word;
    const seen = (recent.get(id) ?? 0) + 1;
    recent.set(id, seen);
    if (seen >= WINDOW.family) known.add(word);
    return seen < WINDOW.family;
  }

  return {
    tallyOf(name, bytes) {
      const own = shapeOf(name);
      const found = tallies.get(own);
      if (found) return found;
      // A large key may deserve a row of its own, which the next fold decides.
      const shape = names.size > 0 && bytes < MB ? rewrite(own, isValue) : own;
      const tally = tallies.get(shape) ?? emptyTally(name);
      tallies.set(shape, tally);
      return tally;
    },
    compact() {
      if (tallies.size <= MAX_SHAPES) return;
      tallies = shrink(tallies);
      names = namesByPlace([...tallies.keys()]);
    },
    result: () => regroup([...fold(tallies, RARE_WORDS)].map(([shape, tally]) => [joinVaried(shape), tally])),
  };
}
