import * as v from "valibot";
import { replyRoom } from "../../../core/reply-budget.ts";
import { flag, integer, text } from "../../../core/schema.ts";
import { jsonBytes } from "../../../core/truncate.ts";
import { tool } from "../dialect.ts";
import { readValue } from "../read/value.ts";
import { show } from "../replies.ts";
import { cursor, db, existingKey, keyOf } from "./inputs.ts";

export const getValue = tool({
  name: "redis_get_value",
  description:
    "Read a key of any type, one bounded page at a time, so it is safe on huge keys. Go on with next_cursor until " +
    'finished. Bytes that are not UTF-8 come as {"base64":...}.',
  input: {
    ...existingKey,
    cursor,
    count: v.optional(integer("Elements per page, or characters of a string", 1)),
    reverse: v.optional(flag("Last first: list, zset, stream")),
    match: v.optional(text("Glob for hash fields, or set or zset members")),
    field: v.optional(text('One hash field, list index, member, or stream "ID" or "ID name"')),
    path: v.optional(text('JSON Pointer into a JSON value, such as /user/name. "" outlines a large one')),
    decode: v.optional(flag("Unpack gzip, zlib, zstd or MessagePack")),
    db,
  },
  effect: "read",
  async run(input, call) {
    const key = keyOf(input, call);
    const room = replyRoom(call.settings);
    const shown = show(key);
    const keyBytes = jsonBytes(shown);
    // Under a small reply limit, a long key would leave no room for its value.
    if (keyBytes > room / 4) return readValue(call, key, input, room);
    return { key: shown, ...(await readValue(call, key, input, room - keyBytes)) };
  },
});
