import type { Settings } from "../../../config/table.ts";
import { refused } from "../../../core/failure.ts";
import { type Arg, bytesOf } from "../command.ts";
import { escapeGlob } from "../mask-rules.ts";
import { type GlobToken, parseGlob, remaindersAfter } from "./glob.ts";
import { namePrefixes } from "./limits.ts";

const MAX_PATTERN_BYTES = 2_048;
/** Before 6.2.11, Redis tries every place for every `*`. These are the places that an ordinary key offers to one. */
const PLACES = { beforeLiteral: 3, beforeWildcard: 30 };
const MAX_TRIES = 300;
const RANGES_IN_A_TRY = 8;

export { escapeGlob };

function piecesOf(pattern: Arg): GlobToken[] {
  const bytes = bytesOf(pattern);
  if (bytes.length > MAX_PATTERN_BYTES) throw refused(`A pattern may be at most ${MAX_PATTERN_BYTES} bytes long.`);
  return parseGlob(bytes);
}

/** Refuses a glob that could take an older Redis long to match. */
export function checkGlob(pattern: Arg): void {
  const pieces = piecesOf(pattern);
  let tries = 1;
  for (const [at, piece] of pieces.entries()) {
    if (piece !== "*" && pieces[at - 1] === "*")
      tries *= piece.isLiteral ? PLACES.beforeLiteral : PLACES.beforeWildcard;
  }
  const ranges = pieces.reduce((all, piece) => all + (piece === "*" ? 0 : (piece.ranges ?? 0)), 0);
  if (tries * Math.max(ranges / RANGES_IN_A_TRY, 1) > MAX_TRIES) {
    throw refused(
      "The pattern has so many wildcards that matching it could stall Redis.",
      "Use a pattern with fewer *.",
    );
  }
}

/** Refuses a glob that no key inside the prefixes can match. */
export function checkReach(pattern: Arg, settings: Settings): void {
  const prefixes = settings["redis.key-prefix"];
  if (prefixes.length === 0) return;
  const pieces = piecesOf(pattern);
  if (prefixes.some((prefix) => remaindersAfter(pieces, Buffer.from(prefix)).length > 0)) return;
  throw refused(
    `The pattern is outside the key prefix: every key must start with ${namePrefixes(settings)}.`,
    "Start the pattern with the prefix, or use * for every key inside it.",
  );
}

/** Refuses a glob of channels that may not be looked at. */
export function checkChannels(pattern: string, settings: Settings): void {
  checkGlob(pattern);
  if (settings["redis.key-prefix"].length === 0) return;
  throw refused(
    "Channels are no keys, so they cannot be kept inside the key prefix.",
    "Call redis_watch with what traffic or clients.",
  );
}

function commonStart([first = "", ...others]: string[]): string {
  let start = "";
  for (const character of first) {
    if (!others.every((other) => other.startsWith(start + character))) break;
    start += character;
  }
  return start;
}

/** What to send to SCAN. It matches the same keys inside the prefixes, and may match others: filter the results. */
export function narrowPattern(pattern: string, settings: Settings): string {
  if (pattern === "") throw refused("The pattern is empty.", "Give a glob, such as user:*.");
  checkGlob(pattern);
  checkReach(pattern, settings);
  return /^\*+$/.test(pattern) ? `${escapeGlob(commonStart(settings["redis.key-prefix"]))}*` : pattern;
}

/** A class that takes every visible ASCII character is a `?` to the keys that people have. */
function isWildcard(piece: GlobToken): boolean {
  for (let byte = 0x21; piece !== "*" && byte < 0x7f; byte++) if (!piece.accepts(byte)) return false;
  return true;
}

/** Whether a glob takes every key that the guard allows. One that spares only the shortest keys (`??*`) counts too. */
export function matchesEverything(pattern: string, settings: Settings): boolean {
  const pieces = piecesOf(pattern);
  const prefixes = settings["redis.key-prefix"];
  return (prefixes.length > 0 ? prefixes : [""]).every((prefix) =>
    remaindersAfter(pieces, Buffer.from(prefix)).some((rest) => rest.includes("*") && rest.every(isWildcard)),
  );
}
