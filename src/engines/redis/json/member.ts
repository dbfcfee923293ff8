import type { Reply } from "../../../core/tool.ts";
import { cutText, jsonBytes } from "../../../core/truncate.ts";
import { kindOf, locate, membersOf, type Span, segmentsOf } from "../../../core/values/exact-json.ts";
import type { Reading, Slice } from "../read/reading.ts";
import { pageThrough } from "../read/text.ts";
import { jsonTextOf } from "./text.ts";

const MAX_OUTLINED = { object: 100, array: 5 };
const SHORT_VALUE_CHARS = 60;
export const OUTLINE_HINT = "Too large to show whole. Call again with a longer path to see one member.";
export const NO_MEMBER: Slice = {
  shown: { path_exists: false, hint: 'Nothing is at that path. Call again with a shorter path, or "".' },
};

/** What an object or array holds, one level deep. */
function outlineOf(text: string, span: Span, room: number): Reply {
  const kind = kindOf(text, span) as "object" | "array";
  const members: Reply[] = [];
  let length = 0;
  let left = room;
  for (const member of membersOf(text, span)) {
    if (++length > MAX_OUTLINED[kind]) continue;
    const own = text.slice(member.start, member.end);
    const size = own.length <= SHORT_VALUE_CHARS ? { value: own } : { bytes: Buffer.byteLength(own) };
    const line = { name: cutText(member.name, 200), type: kindOf(text, member), ...size };
    left -= jsonBytes(line) + 1;
    if (left >= 0) members.push(line);
  }
  return { type: kind, length, members, omitted: length - members.length || undefined };
}

/** The JSON text at the view's path. One that does not fit starts with its outline, and then pages. */
export function showMember(reading: Reading, bytes: Buffer, path: string = reading.view.path as string): Slice {
  const segments = segmentsOf(path);
  const text = jsonTextOf(bytes);
  const span = locate(text, segments);
  if (!span) return NO_MEMBER;
  const member = Buffer.from(text.slice(span.start, span.end));
  const whole = pageThrough(reading, member);
  if (reading.from || !whole.next || !["object", "array"].includes(kindOf(text, span))) return whole;
  const start = pageThrough({ ...reading, room: 300 }, member);
  const outline = outlineOf(text, span, Math.min(reading.room - 400, 6_000));
  return { shown: { outline, ...start.shown, hint: OUTLINE_HINT }, next: start.next };
}
