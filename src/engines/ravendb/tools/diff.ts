import { structuredPatch } from "diff";
import { ENVELOPE_BYTES, replyRoom } from "../../../core/reply-budget.ts";
import type { Reply } from "../../../core/tool.ts";
import { cutText, jsonBytes } from "../../../core/truncate.ts";
import { maskRecord } from "../../../core/values/mask-data.ts";
import type { Masks } from "../../../core/values/masks.ts";
import type { RavenCall } from "../dialect.ts";
import { isSameJson } from "../json.ts";

const MAX_LINE_CHARS = 400;
const DIFF_TIMEOUT_MS = 500;

/** The bytes that each of a preview's `count` changes may take. */
export function roomFor(count: number, call: RavenCall): number {
  return (replyRoom(call.settings) - ENVELOPE_BYTES) / count;
}

function diffLines(before: Reply | undefined, after: Reply): string[] {
  const spelt = (record?: Reply): string => (record ? `${JSON.stringify(record, null, 1)}\n` : "");
  const [old, next] = [spelt(before), spelt(after)];
  const patch = structuredPatch("", "", old, next, "", "", { context: 2, timeout: DIFF_TIMEOUT_MS });
  const marked = (mark: string, text: string): string[] => text.split("\n").map((line) => mark + line);
  if (!patch) return ["@@ too different to compare line by line", ...marked("-", old), ...marked("+", next)];
  return patch.hunks.flatMap((hunk) => [`@@ line ${hunk.oldStart}`, ...hunk.lines]);
}

/** Names every top-level field that changes, so that a diff that had to be cut hides none. */
export function describeChange(storedBefore: Reply | undefined, storedAfter: Reply, room: number, masks: Masks): Reply {
  // Equal secrets get equal masks, so the diff still shows which of them change.
  const [before, after] = [storedBefore && maskRecord(masks, storedBefore), maskRecord(masks, storedAfter)];
  const old = before ?? {};
  const some = (names: string[]): string[] | undefined => (before && names.length > 0 ? names : undefined);
  const fields = {
    removed_fields: some(Object.keys(old).filter((name) => !Object.hasOwn(after, name))),
    changed_fields: some(
      Object.keys(after).filter((name) => Object.hasOwn(old, name) && !isSameJson(old[name], after[name])),
    ),
    added_fields: some(Object.keys(after).filter((name) => !Object.hasOwn(old, name))),
  };
  const lines = diffLines(before, after);
  const whole = { ...fields, diff: lines.join("\n"), before, after };
  if (jsonBytes(whole) <= room) return whole;
  if (jsonBytes(whole.diff) <= room / 2) return { ...fields, diff: whole.diff };
  const shortened = lines.map((line) => (line.length > MAX_LINE_CHARS ? `${cutText(line, MAX_LINE_CHARS)}…` : line));
  const diff = cutText(shortened.join("\n"), Infinity, Math.max(room - jsonBytes(fields), room / 2));
  return { ...fields, diff, diff_truncated: diff !== whole.diff || undefined };
}
