import type { Reply } from "../../../core/tool.ts";
import type { Arg } from "../command.ts";
import type { RedisCall } from "../dialect.ts";
import type { Shown } from "../replies.ts";

const LIMITS = { maxChars: 200, maxBytes: 400 };

/** Stored text, masked, and short enough that it cannot crowd out a result. */
export function showShort({ masks }: Pick<RedisCall, "masks">, text: Arg): Shown {
  return masks.show(text, [], LIMITS).shown;
}

/** A key as result fields, with a mark if its name is cut. */
export function keyFields(key: Arg, { masks }: Pick<RedisCall, "masks">): Reply {
  const { shown, used, length } = masks.show(key, [], LIMITS);
  return used < length ? { key: shown, key_truncated: true } : { key: shown };
}
