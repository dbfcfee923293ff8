import type { Reply } from "../../../core/tool.ts";
import { firstPiece } from "../../../core/values/pieces.ts";
import { type Arg, bytesOf } from "../command.ts";
import type { Shown } from "../replies.ts";

const MAX_NAME_CHARS = 200;

/** A stored name, short enough that it cannot crowd out a result. */
export function shortName(name: Arg): Shown {
  return firstPiece(bytesOf(name), MAX_NAME_CHARS, 2 * MAX_NAME_CHARS).shown;
}

/** A key as result fields, with a mark if its name is cut. */
export function keyFields(key: Arg): Reply {
  const bytes = bytesOf(key);
  const { shown, used } = firstPiece(bytes, MAX_NAME_CHARS, 2 * MAX_NAME_CHARS);
  return used < bytes.length ? { key: shown, key_truncated: true } : { key: shown };
}
