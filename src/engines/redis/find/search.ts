import type { RedisCall } from "../dialect.ts";

/** A walk over keys or elements that adds each to a tally, over any number of calls. */
export type ValueSearch = {
  /** Goes on while `goesOn`, and always some way. True once it has reached the end. */
  advance(call: RedisCall, goesOn: () => boolean): Promise<boolean>;
  /** More fields for the result. */
  shown?(): Record<string, unknown>;
};
