import { KB } from "../../../../core/format.ts";
import type { Reply } from "../../../../core/tool.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import type { Row } from "./rows.ts";

const MAX_CHANGES = 5;
const SMALLEST_CHANGE = 4 * KB;

type Figures = Pick<Row, "pattern" | "match" | "keys" | "bytes" | "error">;
/** What an analysis leaves for the next one to compare with. */
export type Snapshot = { time: number; isFinished: boolean; byShape: Map<string, Figures> };
type Change = { pattern: string; match: string; keys: number; bytes: number };
export type Growth = { seconds: number; keys: number; bytes: number; patterns: Change[] };

export function snapshotOf(rows: Row[], isFinished: boolean): Snapshot {
  const entries = rows.map(({ shape, pattern, match, keys, bytes, error }): [string, Figures] => [
    shape,
    { pattern, match, keys, bytes, error },
  ]);
  return { time: Date.now(), isFinished, byShape: new Map(entries) };
}

/** Only changes that sampling cannot explain. */
export function growthOf(before: Snapshot, now: Snapshot): Growth {
  const changes = [...new Set([...now.byShape.keys(), ...before.byShape.keys()])].flatMap((shape): Change[] => {
    const old = before.byShape.get(shape);
    const fresh = now.byShape.get(shape);
    const { pattern, match, keys: seen } = (fresh ?? old) as Figures;
    // A scan that stopped early may just have missed a pattern of few keys.
    const mayBeMissed = seen < 500 && ((!old && !before.isFinished) || (!fresh && !now.isFinished));
    const bytes = (fresh?.bytes ?? 0) - (old?.bytes ?? 0);
    const noise = 3 * Math.hypot(old?.error ?? 0, fresh?.error ?? 0);
    if (mayBeMissed || Math.abs(bytes) < Math.max(noise, SMALLEST_CHANGE)) return [];
    return [{ pattern, match, keys: (fresh?.keys ?? 0) - (old?.keys ?? 0), bytes }];
  });
  return {
    seconds: Math.round((now.time - before.time) / 100) / 10,
    keys: sumOf(changes, ({ keys }) => keys),
    bytes: sumOf(changes, ({ bytes }) => bytes),
    patterns: topOf(changes, MAX_CHANGES, ({ bytes }) => Math.abs(bytes)),
  };
}

export function showGrowth({ patterns, ...sums }: Growth): Reply {
  return { ...sums, patterns: patterns.map(({ pattern, keys, bytes }) => ({ pattern, keys, bytes })) };
}
