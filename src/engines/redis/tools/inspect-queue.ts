import * as v from "valibot";
import { integer, text } from "../../../core/schema.ts";
import { tool } from "../dialect.ts";
import { db, existingKey, keyOf } from "./inputs.ts";

export const inspectQueue = tool({
  name: "redis_inspect_queue",
  description:
    "Why a queue is stuck; consumes nothing. Stream: lag, old pending entries, dead consumers. BullMQ: counts, " +
    "workers, stalled jobs, failure reasons. List: depth and trend. Without key, finds the queues.",
  input: {
    ...existingKey,
    key: v.optional(text("A stream, a list, or a BullMQ queue such as bull:emails")),
    stale_seconds: v.optional(integer("Waiting this long is stuck. Default: 60", 1)),
    db,
  },
  effect: "read",
  async run(input, call) {
    // A BullMQ queue's name is no key, so the prefix is held against the keys that it stands for.
    const key = input.key_base64 === undefined ? input.key || undefined : keyOf(input, call);
    return (await import("../queues/inspect.ts")).inspectQueue(key, input.stale_seconds, call);
  },
});
