import type { Masks, Names } from "../../../core/values/masks.ts";
import { type Arg, bytesOf } from "../command.ts";
import { javaTextOf, type Shown } from "../replies.ts";

const MAX_NAME_BYTES = 1_000;
const START_BYTES = 100;

/**
 * A key's name in a list, in a form that names it in a later call. A mask stands in for the rest of a name that would
 * crowd the others out.
 */
export function showName(masks: Masks, key: Arg): Shown | { base64: string; text: string } {
  const bytes = bytesOf(key);
  const marked = masks.mark(bytes);
  if (bytes.length > MAX_NAME_BYTES) {
    const { shown, used } = masks.cut(marked, { maxChars: START_BYTES });
    const start = typeof shown === "string" ? { shown, used } : { shown: "", used: 0 };
    return used === bytes.length ? shown : start.shown + masks.whole(bytes.subarray(start.used), "long_name");
  }
  const { shown } = masks.cut(marked);
  const text = javaTextOf(bytes);
  return text === undefined
    ? shown
    : { base64: typeof shown === "string" ? shown : shown.base64, text: masks.text(text) };
}

/** The start of stored bytes, masked before they are cut. */
export function brief(masks: Masks, arg: Arg | undefined, names: Names = [], maxChars = 200): unknown {
  const { shown, used, length } = masks.show(arg ?? "", names, { maxChars, maxBytes: 2 * maxChars });
  return used < length ? { start: shown, length } : shown;
}
