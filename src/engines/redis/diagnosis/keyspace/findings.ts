import type { Finding } from "../../../../core/findings.ts";
import { count, duration, MB, percent, size } from "../../../../core/format.ts";
import type { Reply } from "../../../../core/tool.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import type { RedisCall } from "../../dialect.ts";
import { parseGlob, remaindersAfter } from "../../guard/glob.ts";
import { ttlSeconds } from "../../replies.ts";
import { keyFields } from "../names.ts";
import type { BigKey } from "./census.ts";
import type { Growth } from "./growth.ts";
import { lengthsOf } from "./lengths.ts";
import type { Row } from "./rows.ts";

const MAX_OF_A_KIND = 3;
const MAX_BIG_KEYS = 5;
export const BIG = { bytes: 5 * MB, elements: 100_000 };
const YEAR = 365 * 86_400;
const SHORT_LIVED = /(^|[^a-z])(cached?|sess(ions?)?|te?mp|locks?|tokens?|otp|nonce|rate_?limit|throttle)([^a-z]|$)/i;

export type Measured = BigKey & { length?: number };

export async function withLengths(call: RedisCall, keys: BigKey[]): Promise<Measured[]> {
  const lengths = await lengthsOf(call, keys);
  return keys.map((key, at) => ({ ...key, length: lengths[at] }));
}

export function showKey({ key, type, bytes, length, pttl }: Measured): Reply {
  return { ...keyFields(key), type, bytes, length, ttl_seconds: ttlSeconds(pttl?.toString()) };
}

/** The other patterns that a row's glob would take in too, as `user:*` does `user:<n>:cart`. */
function alsoMatched(row: Row, rows: Row[]): string[] {
  const glob = parseGlob(Buffer.from(row.match));
  const matches = ({ tally }: Row): boolean =>
    remaindersAfter(glob, Buffer.from(tally.example, "latin1")).some((rest) => rest.every((piece) => piece === "*"));
  return rows.filter((other) => other !== row && matches(other)).map(({ pattern }) => pattern);
}

/** Advice to expire keys must not lead to expiring their neighbours. */
function expiryAdvice(row: Row, rows: Row[], start: string, evidence: Reply): Pick<Finding, "evidence" | "next"> {
  const others = alsoMatched(row, rows).slice(0, MAX_OF_A_KIND);
  const { pattern, match, keys, bytes } = row;
  const then =
    others.length > 0
      ? "Do not pass evidence.match to redis_expire_by_pattern: it matches other patterns too, so find a narrower glob."
      : "Then check evidence.match with redis_scan_keys, and pass it to redis_expire_by_pattern.";
  return {
    evidence: { pattern, match, also_matches: others.length > 0 ? others : undefined, keys, bytes, ...evidence },
    next: `${start} ${then}`,
  };
}

function missingTtl(row: Row, rows: Row[], totalBytes: number): Finding[] {
  const { keys, noTtlKeys = 0, noTtlBytes = 0 } = row;
  if (noTtlKeys < 20 || noTtlBytes < Math.max(MB, totalBytes / 50)) return [];
  const isMixed = noTtlKeys < keys * 0.9;
  const isSuspect = isMixed || SHORT_LIVED.test(row.pattern);
  if (!isSuspect && noTtlBytes < totalBytes / 5) return [];
  const why = isMixed
    ? " Its other keys have a TTL, so some code path may drop it, as a plain SET does."
    : isSuspect
      ? " Its name suggests data that should expire."
      : "";
  return [
    {
      check: "keyspace",
      severity: isSuspect ? "warning" : "info",
      summary: `${count(noTtlKeys, "key")} of one pattern never expire: ${size(noTtlBytes)}, ${percent(noTtlBytes / totalBytes)} of the data.${why}`,
      ...expiryAdvice(row, rows, "If they should expire, fix the writer.", { no_ttl_keys: noTtlKeys }),
    },
  ];
}

function distantTtl(row: Row, rows: Row[], totalBytes: number): Finding[] {
  const { longestTtl } = row.tally;
  if (longestTtl < 2 * YEAR || row.bytes < Math.max(MB, totalBytes / 20)) return [];
  return [
    {
      check: "keyspace",
      severity: longestTtl > 20 * YEAR ? "warning" : "info",
      summary: `A pattern of ${size(row.bytes)} has TTLs of up to ${count(longestTtl / YEAR, "year")}, as when a timestamp or milliseconds are passed as seconds.`,
      ...expiryAdvice(row, rows, "Fix the unit in the writer.", { longest_ttl_seconds: longestTtl }),
    },
  ];
}

export function isBig({ type, bytes, length = 0 }: Measured): boolean {
  return bytes >= BIG.bytes || (type !== "string" && length >= BIG.elements);
}

function bigKeys(biggest: Measured[]): Finding[] {
  const big = biggest.filter(isBig);
  const [first] = big;
  if (!first) return [];
  const isQueue = big.some(({ type }) => type === "list" || type === "stream");
  return [
    {
      check: "keyspace",
      severity: "warning",
      summary: `${count(big.length, "key is", "keys are")} big enough to block Redis when read whole or deleted with DEL. The largest is a ${first.type} of ${size(first.bytes)}.`,
      evidence: { keys: big.slice(0, MAX_BIG_KEYS).map(showKey) },
      next: `redis_get_value pages through one safely${isQueue ? ", and redis_inspect_queue shows why a list or stream grows" : ""}. Split or trim it.`,
    },
  ];
}

function fastestGrowing(growth: Growth | undefined, totalBytes: number): Finding[] {
  const [first] = topOf(growth?.patterns ?? [], 1, ({ bytes }) => bytes);
  if (!growth || !first || first.bytes < Math.max(MB, totalBytes / 100)) return [];
  return [
    {
      check: "keyspace",
      severity: first.bytes > totalBytes / 20 ? "warning" : "info",
      summary: `One pattern grew by ${size(first.bytes)} and ${count(first.keys, "key")} in the ${duration(growth.seconds)} since the previous analysis, more than any other.`,
      evidence: { pattern: first.pattern, match: first.match, added_keys: first.keys, added_bytes: first.bytes },
      next: "Look at its keys with redis_scan_keys and evidence.match, then find what writes them.",
    },
  ];
}

export function keyspaceFindings(rows: Row[], biggest: Measured[], growth?: Growth): Finding[] {
  const totalBytes = sumOf(rows, ({ bytes }) => bytes);
  const byLeak = topOf(rows, rows.length, ({ noTtlBytes = 0 }) => noTtlBytes);
  return [
    ...fastestGrowing(growth, totalBytes),
    ...byLeak
      .values()
      .flatMap((row) => missingTtl(row, rows, totalBytes))
      .take(MAX_OF_A_KIND),
    ...bigKeys(biggest),
    ...rows
      .values()
      .flatMap((row) => distantTtl(row, rows, totalBytes))
      .take(1),
  ];
}
