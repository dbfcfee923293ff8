import { Failure, refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { firstPiece, windowOf } from "../../../core/values/pieces.ts";
import { shortDigest } from "../cursor.ts";
import { ask } from "../dialect.ts";
import { must } from "../errors.ts";
import { numberOf, ttlSeconds } from "../replies.ts";
import { formatOf } from "./formats.ts";
import { askOne, askWhole, MAX_WHOLE_BYTES, type Reading, type Slice } from "./reading.ts";

/** A later page reads this much of the earlier ones again, so that two versions of a value are not joined. */
const ANCHOR_BYTES = 256 * 1024;

function maxCharsOf({ call, view }: Reading): number {
  return Math.min(view.count ?? Infinity, call.settings["redis.max-value-chars"]);
}

function offsetsOf({ from }: Reading): { offset: number; start: number } {
  const offset = Number(from?.[0] ?? 0);
  return { offset, start: Math.max(0, offset - ANCHOR_BYTES) };
}

/** One piece of a value of `length` bytes, given its bytes from the anchor on. */
function sliceOf(reading: Reading, bytes: Buffer, length: number): Slice {
  const { offset, start } = offsetsOf(reading);
  if (reading.from && reading.from[1] !== shortDigest(bytes.subarray(0, offset - start))) {
    throw new Failure("conflict", "The value has changed since the last page.", "Start again without cursor.");
  }
  const { shown: value, used } = firstPiece(bytes.subarray(offset - start), maxCharsOf(reading), reading.room);
  const format = offset === 0 && !reading.view.decode ? formatOf(bytes) : undefined;
  const shown: Reply = format ? { value, format: format.name, hint: format.hint } : { value };
  const end = offset + used;
  if (offset === 0 && end >= length) return { shown };
  Object.assign(shown, { value_truncated: true, value_original_length: length, offset });
  const anchor = bytes.subarray(Math.max(0, end - ANCHOR_BYTES) - start, end - start);
  return { shown, next: end < length ? [end, shortDigest(anchor)] : undefined };
}

export function pageThrough(reading: Reading, bytes: Buffer): Slice {
  return sliceOf(reading, bytes.subarray(offsetsOf(reading).start), bytes.length);
}

/** Shows a value that is at hand, decoded and narrowed to a path if the caller asked for that. */
export async function showWhole(reading: Reading, stored: Buffer): Promise<Slice> {
  const { decode, path } = reading.view;
  const { bytes, ...decoding } = decode ? (await import("./decode.ts")).decodeValue(stored) : { bytes: stored };
  const slice =
    path === undefined ? pageThrough(reading, bytes) : (await import("../json/member.ts")).showMember(reading, bytes);
  return { ...slice, shown: { ...decoding, ...slice.shown } };
}

export function requireWholeFits(length: number): void {
  if (length <= MAX_WHOLE_BYTES) return;
  throw refused(
    `The value has ${length} bytes. Reading more than 8 MB in one piece would hold Redis up.`,
    "A string can be paged with redis_get_value, without path and decode.",
  );
}

/** Undefined if the key is gone by now. */
export async function readString(reading: Reading): Promise<Slice | undefined> {
  const { call, key, view } = reading;
  const { offset, start } = offsetsOf(reading);
  const needsWhole = view.decode || view.path !== undefined;
  const end = offset + windowOf(maxCharsOf(reading), reading.room);
  const first = needsWhole ? ["STRLEN", key] : ["GETRANGE", key, String(start), String(end - 1)];
  const [reply, pttl] = await ask(call, [first, ["PTTL", key]]);
  if (pttl === "-2") return undefined;

  let slice: Slice;
  let length: number;
  if (needsWhole) {
    length = numberOf(reply);
    requireWholeFits(length);
    const whole = await askWhole(reading, ["GET", key]);
    if (!whole) return undefined;
    slice = await showWhole(reading, whole);
  } else {
    const bytes = must(reply) as Buffer;
    length = start + bytes.length < end ? start + bytes.length : numberOf(await askOne(reading, ["STRLEN", key]));
    slice = sliceOf(reading, bytes, length);
  }
  return { shown: { length, ttl_seconds: ttlSeconds(pttl), ...slice.shown }, next: slice.next };
}
