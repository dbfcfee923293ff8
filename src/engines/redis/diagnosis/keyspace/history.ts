import * as v from "valibot";
import { HOUR_MS } from "../../../../core/format.ts";
import type { Stamp } from "../../../../core/state/history.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import type { RedisCall } from "../../dialect.ts";
import { coverageOf } from "../../read/keyspace-scan.ts";
import type { Census } from "./census.ts";
import { type Growth, growthOf, type KeyspaceSnapshot, SnapshotSchema, snapshotOf } from "./growth.ts";
import type { PatternFigures } from "./rows.ts";

const MAX_CHART_POINTS = 120;
const MAX_CHART_PATTERNS = 6;

type TimedSnapshot = KeyspaceSnapshot & { time: number };
/** Memory over time. Each list has one number for each of `times`. `bytes` is of all keys, and `used` is Redis's own figure. */
export type Chart = {
  times: number[];
  bytes: number[];
  used: number[];
  patterns: { pattern: string; bytes: number[] }[];
};
type HistoryOptions = { sinceHours?: number; withPoints?: boolean };
export type Compared = {
  growth?: Growth;
  /** Earlier runs and this one, oldest first. */
  points: TimedSnapshot[];
  isOnDisk: boolean;
};

function baselineOf(earlier: Stamp[], { time, isExact }: Stamp, sinceHours: number | undefined): Stamp | undefined {
  if (sinceHours !== undefined)
    return topOf(earlier, 1, (each) => -Math.abs(time - sinceHours * HOUR_MS - each.time))[0];
  // Two full scans give exact growth.
  return earlier.findLast((each) => each.isExact || !isExact) ?? earlier.at(-1);
}

/** One for each stretch of time, and full scans where there are any. */
function spreadOut(earlier: Stamp[], now: number): Stamp[] {
  const stretch = (now - (earlier[0]?.time ?? now)) / MAX_CHART_POINTS || 1;
  const stretches = Map.groupBy(earlier, ({ time }) => Math.floor((now - time) / stretch));
  return [...stretches.values()].flatMap((stamps) => stamps.find(({ isExact }) => isExact) ?? stamps.slice(0, 1));
}

/** Saves what a census has found so far, and compares it with an earlier one of the same keys. */
export async function compareWithHistory(
  call: RedisCall,
  census: Census,
  rows: PatternFigures[],
  options: HistoryOptions = {},
): Promise<Compared> {
  const coverage = coverageOf(census.scan);
  if (!coverage) return { points: [], isOnDisk: true };
  const totals = snapshotOf(rows, coverage, census.memory);
  const stamp = { id: census.id, time: census.startedAt, isExact: coverage === 1 };
  const series = ["keyspace", call.scope.db, call.settings["redis.key-prefix"], census.scan.match, census.isRough];
  let baseline: Stamp | undefined;
  const { earlier, isOnDisk } = await call.history.record(series, { ...stamp, totals }, (others) => {
    const older = others.filter(({ time }) => time < stamp.time);
    baseline = baselineOf(older, stamp, options.sinceHours);
    const charted = new Set(options.withPoints ? spreadOut(older, stamp.time) : []);
    return older.filter((each) => each === baseline || charted.has(each));
  });
  const points = earlier.flatMap(({ time, totals: saved }) =>
    v.is(SnapshotSchema, saved) ? [{ ...saved, time }] : [],
  );
  const before = points.find(({ time }) => time === baseline?.time);
  return {
    growth: before && growthOf(before, totals, (stamp.time - before.time) / 1000),
    points: [...points, { ...totals, time: stamp.time }],
    isOnDisk,
  };
}

/** Follows the patterns that were largest at any time. */
export function chartOf(points: TimedSnapshot[]): Chart {
  const everSeen = topOf(
    points.flatMap(({ patterns }) => patterns),
    Infinity,
    ({ bytes }) => bytes,
  );
  const largest = [...Map.groupBy(everSeen, ({ shape }) => shape)].slice(0, MAX_CHART_PATTERNS);
  return {
    times: points.map(({ time }) => time),
    bytes: points.map(({ bytes }) => bytes),
    used: points.map(({ memory }) => sumOf(memory, ({ used }) => used)),
    patterns: largest.map(([shape, [first]]) => ({
      pattern: first?.pattern ?? shape,
      bytes: points.map(({ patterns }) => patterns.find((each) => each.shape === shape)?.bytes ?? 0),
    })),
  };
}
