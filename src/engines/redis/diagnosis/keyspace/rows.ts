import type { Reply } from "../../../../core/tool.ts";
import { topOf } from "../../../../core/totals.ts";
import type { RedisCall } from "../../dialect.ts";
import { coverageOf } from "../../read/keyspace-scan.ts";
import { showShort } from "../names.ts";
import type { Census } from "./census.ts";
import { type Label, labelFor } from "./label.ts";
import { hasPlaceholder } from "./shape.ts";
import type { PatternTally } from "./tally.ts";

/** Fewer keys than this say too little about how many are yet to come. */
const SCALED_FROM_KEYS = 5;

/** One pattern, with its figures scaled up to the whole keyspace. */
export type PatternFigures = Label & {
  type: string;
  keys: number;
  bytes: number;
  noTtlKeys?: number;
  noTtlBytes?: number;
  /** The standard error of `bytes`. */
  error: number;
  /** Too few of its keys were seen to scale them up. */
  isLowerBound: boolean;
  tally: PatternTally;
};

function rowOf(
  shape: string,
  tally: PatternTally,
  coverage: number,
  lacksTtls: boolean,
  call: RedisCall,
): PatternFigures {
  const { probed, largest } = tally;
  const scale = tally.keys < SCALED_FROM_KEYS ? 1 : 1 / coverage;
  const keys = Math.round(tally.keys * scale);
  // A key that holds over half of the pattern's bytes is an outlier, and is not scaled up.
  const giant = largest > tally.bytes / 2 ? largest : 0;
  const bytes = Math.round((tally.bytes - giant) * scale + giant);
  const hasTtls = !lacksTtls && probed.keys > 0;
  const types = topOf(Object.entries(probed.types), 3, ([, amount]) => amount);
  return {
    ...labelFor(shape, tally, coverage === 1, call.masks),
    type: types.map(([type]) => type).join(", ") || "unknown",
    keys,
    bytes,
    noTtlKeys: hasTtls ? Math.round((keys * probed.noTtlKeys) / probed.keys) : undefined,
    noTtlBytes: hasTtls ? Math.round((bytes * probed.noTtlBytes) / (probed.bytes || 1)) : undefined,
    error: hasPlaceholder(shape) ? Math.sqrt(tally.squares * (1 - coverage)) / coverage : 0,
    isLowerBound: coverage < 1 && scale === 1 && hasPlaceholder(shape),
    tally,
  };
}

/** Every pattern, most bytes first. */
export function rowsOf({ patterns, scan, lacksTtls }: Census, call: RedisCall): PatternFigures[] {
  const coverage = coverageOf(scan) || 1;
  const rows = [...patterns.result()].map(([shape, tally]) => rowOf(shape, tally, coverage, lacksTtls, call));
  return rows.sort((a, b) => b.bytes - a.bytes);
}

export function showRow(
  { pattern, match, type, keys, bytes, noTtlKeys, noTtlBytes, ...row }: PatternFigures,
  call: RedisCall,
): Reply {
  const example = showShort(call, Buffer.from(row.tally.example, "latin1"));
  return {
    pattern,
    match: match === pattern ? undefined : match,
    type,
    keys,
    bytes,
    no_ttl_keys: noTtlKeys ?? null,
    no_ttl_bytes: noTtlKeys && noTtlKeys < keys ? noTtlBytes : undefined,
    longest_ttl_seconds: row.tally.longestTtl || undefined,
    example: example === pattern ? undefined : example,
    at_least: row.isLowerBound || undefined,
  };
}
