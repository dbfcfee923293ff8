import * as v from "valibot";
import { integer, oneOf, text } from "../../../core/schema.ts";
import { tool } from "../dialect.ts";
import { KINDS } from "../queues/kinds.ts";
import { db, existingKey, keyOf } from "./inputs.ts";

export const inspectQueue = tool({
  name: "redis_inspect_queue",
  description:
    "Why a queue is stuck; consumes nothing. Job libraries: counts, workers, hanging jobs, failure reasons. Stream: " +
    "lag, old pending entries, dead consumers. List: depth and trend. Without key, finds the queues.",
  input: {
    ...existingKey,
    key: v.optional(text("A queue's name or key")),
    kind: v.optional(oneOf([...KINDS], "Tells equal names apart")),
    stale_seconds: v.optional(integer("Waiting this long is stuck. Default: 60", 1)),
    db,
  },
  effect: "read",
  async run(input, call) {
    // A queue's name is no key, so the prefix is held against the keys that it stands for.
    const key = input.key_base64 === undefined ? input.key || undefined : keyOf(input, call);
    return (await import("../queues/inspect.ts")).inspectQueue(call, {
      key,
      kind: input.kind,
      staleSeconds: input.stale_seconds,
    });
  },
});
