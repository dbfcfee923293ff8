import { KB } from "../../../../core/format.ts";

/** A key that is small enough to look into, as latin1 text. */
export type SampleKey = { name: string; type: string; bytes: number };

/** What is known of the keys of one pattern. */
export type PatternTally = {
  keys: number;
  bytes: number;
  /** The sum of each key's bytes squared, which tells how far an estimate may be off. */
  squares: number;
  largest: number;
  example: string;
  /** How every name starts. */
  common: string;
  /** Keys whose type and TTL were read. Each counts for as many keys as it stands for. */
  probed: { keys: number; bytes: number; noTtlKeys: number; noTtlBytes: number; types: Record<string, number> };
  isSampled: boolean;
  longestTtl: number;
  samples: SampleKey[];
};

const MAX_SAMPLES = 5;
export const MAX_SAMPLE_BYTES = 64 * KB;

export function emptyTally(example: string): PatternTally {
  const probed = { keys: 0, bytes: 0, noTtlKeys: 0, noTtlBytes: 0, types: {} };
  const sums = { keys: 0, bytes: 0, squares: 0, largest: 0 };
  return { ...sums, example, common: example, probed, isSampled: false, longestTtl: 0, samples: [] };
}

function commonStart(a: string, b: string): string {
  if (b.startsWith(a)) return a;
  let length = 0;
  while (a[length] === b[length]) length++;
  return a.slice(0, length);
}

export function addKey(tally: PatternTally, name: string, bytes: number): void {
  tally.keys++;
  tally.bytes += bytes;
  tally.squares += bytes * bytes;
  if (bytes > tally.largest) tally.largest = bytes;
  tally.common = commonStart(tally.common, name);
}

/** `pttl` is undefined where the server does not tell it. */
export function addProbe(tally: PatternTally, sample: SampleKey, pttl: number | undefined, weight: number): void {
  const { probed } = tally;
  probed.keys += weight;
  probed.bytes += weight * sample.bytes;
  probed.types[sample.type] = (probed.types[sample.type] ?? 0) + weight;
  if (pttl === -1) {
    probed.noTtlKeys += weight;
    probed.noTtlBytes += weight * sample.bytes;
  }
  tally.longestTtl = Math.max(tally.longestTtl, Math.ceil((pttl ?? 0) / 1000));
  if (tally.samples.length < MAX_SAMPLES) tally.samples.push(sample);
}

/** Corrects the size of a key that is already counted. */
export function resize(tally: PatternTally, name: string, from: number, to: number, pttl: number | undefined): void {
  const { probed } = tally;
  const changed = (bytes: number): number => Math.max(0, bytes + to - from);
  tally.bytes = changed(tally.bytes);
  tally.largest = Math.max(tally.largest, to);
  probed.bytes = changed(probed.bytes);
  if (pttl === -1) probed.noTtlBytes = changed(probed.noTtlBytes);
  for (const sample of tally.samples) if (sample.name === name) sample.bytes = to;
}

function mergeInto(tally: PatternTally, other: PatternTally): void {
  for (const sum of ["keys", "bytes", "squares"] as const) tally[sum] += other[sum];
  for (const sum of ["keys", "bytes", "noTtlKeys", "noTtlBytes"] as const) tally.probed[sum] += other.probed[sum];
  for (const [type, keys] of Object.entries(other.probed.types)) {
    tally.probed.types[type] = (tally.probed.types[type] ?? 0) + keys;
  }
  tally.largest = Math.max(tally.largest, other.largest);
  tally.longestTtl = Math.max(tally.longestTtl, other.longestTtl);
  tally.common = commonStart(tally.common, other.common);
  tally.isSampled ||= other.isSampled;
  tally.samples.push(...other.samples.slice(0, MAX_SAMPLES - tally.samples.length));
}

/** Sums up the tallies that share a shape, and leaves the given ones as they are. */
export function regroup(entries: Iterable<[shape: string, tally: PatternTally]>): Map<string, PatternTally> {
  const merged = new Map<string, PatternTally>();
  for (const [shape, tally] of entries) {
    const sum = merged.get(shape) ?? emptyTally(tally.example);
    mergeInto(sum, tally);
    merged.set(shape, sum);
  }
  return merged;
}
