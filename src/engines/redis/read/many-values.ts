import { Failure } from "../../../core/failure.ts";
import { leading } from "../../../core/reply-budget.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Arg } from "../command.ts";
import { decodeCursor, paging } from "../cursor.ts";
import type { RedisCall } from "../dialect.ts";
import type { View } from "../keys/paging/reading.ts";
import { showName } from "./names.ts";
import { readValue } from "./value.ts";

const MAX_KEYS_IN_PAGE = 100;
/** A key may take this many equal shares of the result, since others will take less. */
const SHARES = 4;
const LEAST_ROOM = 1_200;
const HINTS = {
  more: "Call again with cursor set to next_cursor for the other keys.",
  cut: "To go on in a value that has a next_cursor, call with that as cursor, and its key in place of keys.",
};

async function readOne(call: RedisCall, key: Arg, view: View, room: number): Promise<Reply> {
  const name = showName(call.masks, key);
  try {
    const { exists, finished, next_cursor, ttl_seconds, hint: _, ...shown } = await readValue(call, key, view, room);
    if (!exists) return { key: name, exists };
    return {
      key: name,
      ...shown,
      ttl_seconds: ttl_seconds ?? undefined,
      next_cursor: finished ? undefined : next_cursor,
    };
  } catch (error) {
    // An option that does not suit one key, or a value too large for it, leaves the others worth showing.
    if (error instanceof Failure && ["invalid_arguments", "refused"].includes(error.code))
      return { key: name, error: error.message };
    throw error;
  }
}

/** The first page of each key. They are read side by side, so all take the round trips of one. */
export async function readManyValues(
  call: RedisCall,
  keys: Arg[],
  { cursor, ...view }: View,
  room: number,
): Promise<Reply> {
  const job = ["values", call.environment, call.scope.db, keys];
  const start = Number(decodeCursor(job, cursor)?.[0] ?? 0);
  const batch = keys.slice(start, start + MAX_KEYS_IN_PAGE);
  const share = Math.min(room - 400, Math.max(LEAST_ROOM, (SHARES * room) / batch.length));
  const values = leading(await Promise.all(batch.map((key) => readOne(call, key, view, share))), room);
  const end = start + values.length;
  const hint = [end < keys.length && HINTS.more, values.some((value) => value.next_cursor) && HINTS.cut].filter(
    Boolean,
  );
  return { values, ...paging(job, end < keys.length ? [end] : undefined), hint: hint.join(" ") || undefined };
}
