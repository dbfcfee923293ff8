import { isRecord } from "./arguments.ts";
import type { Reply } from "./dialect.ts";

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? "null");
}

export function fitsAsJson(text: string, maxBytes: number): boolean {
  return text.length * 6 + 2 <= maxBytes || (text.length <= maxBytes && jsonBytes(text) <= maxBytes);
}

/** The longest start of `text` that has at most `maxChars` characters and takes at most `maxBytes` as JSON. */
export function cutText(text: string, maxChars: number, maxBytes = Infinity): string {
  if (text.length <= maxChars && fitsAsJson(text, maxBytes)) return text;
  let end = 0;
  let bytes = 2;
  for (let chars = 0; end < text.length && chars < maxChars; chars++) {
    const code = text.codePointAt(end) as number;
    const isEscaped = code < 0x20 || code === 0x22 || code === 0x5c;
    bytes += isEscaped ? jsonBytes(text[end]) - 2 : code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    if (bytes > maxBytes) break;
    end += code < 0x10000 ? 1 : 2;
  }
  return text.slice(0, end);
}

type Cuts = { paths: string[]; omitted: number };
const MARKS_BYTES = 400;
const SMALLEST_SHARE = 120;

/** Keeps the leading items that fit. The first is cut rather than dropped, so that something shows. */
function shrinkList(items: unknown[], budget: number, path: string, cuts: Cuts): unknown[] {
  const kept: unknown[] = [];
  let room = budget - 2;
  for (const item of items) {
    room -= jsonBytes(item) + 1;
    if (room < 0) break;
    kept.push(item);
  }
  if (kept.length === 0 && budget >= SMALLEST_SHARE) kept.push(shrink(items[0], budget - 2, `${path}/0`, cuts));
  if (kept.length < items.length) cuts.paths.push(path);
  cuts.omitted += items.length - kept.length;
  return kept;
}

/** Small members stay whole, and the large ones share what is left. */
function shrinkRecord(record: Reply, budget: number, path: string, cuts: Cuts): Reply {
  let room = budget - 2;
  let reserved = 0;
  const all = Object.entries(record).filter(([, value]) => value !== undefined);
  const members = all
    .map(([name, value]) => ({ name, value, label: jsonBytes(name) + 2, bytes: jsonBytes(value) }))
    .filter((member) => {
      const least = member.label + Math.min(member.bytes, SMALLEST_SHARE);
      if (reserved + least > room) return false;
      reserved += least;
      return true;
    });
  if (members.length < all.length) cuts.paths.push(path);
  cuts.omitted += all.length - members.length;
  for (const member of members) room -= member.label;
  members
    .toSorted((a, b) => a.bytes - b.bytes)
    .forEach((member, done) => {
      const share = Math.floor(room / (members.length - done));
      if (member.bytes > share) member.value = shrink(member.value, share, `${path}/${member.name}`, cuts);
      room -= member.bytes > share ? jsonBytes(member.value) : member.bytes;
    });
  return Object.fromEntries(members.map(({ name, value }) => [name, value]));
}

function shrink(value: unknown, budget: number, path: string, cuts: Cuts): unknown {
  if (jsonBytes(value) <= budget) return value;
  if (Array.isArray(value)) return shrinkList(value, budget, path, cuts);
  if (isRecord(value) && !JSON.isRawJSON(value)) return shrinkRecord(value, budget, path, cuts);
  cuts.paths.push(path);
  if (typeof value !== "string") return null;
  const kept = cutText(value, Infinity, budget);
  return path.endsWith("/base64") ? kept.slice(0, kept.length - (kept.length % 4)) : kept;
}

/**
 * The last defence of the reply limit, for results that cannot be paged. It marks the result `degraded`, says where
 * it cut, and counts the items left out.
 */
export function fitToReplyLimit(result: Reply, maxBytes: number): string {
  const whole = JSON.stringify(result);
  if (whole.length * 3 <= maxBytes || Buffer.byteLength(whole) <= maxBytes) return whole;
  const cuts: Cuts = { paths: [], omitted: 0 };
  const kept = shrinkRecord(result, maxBytes - MARKS_BYTES, "", cuts);
  const earlier = typeof result.omitted === "number" ? result.omitted : 0;
  const cutAt = cuts.paths.slice(0, 5).map((path) => cutText(path, Infinity, 60));
  return JSON.stringify({ ...kept, degraded: true, omitted: earlier + cuts.omitted, cut_at: cutAt });
}
