import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { handle, integer, listOf, text } from "../../../core/schema.ts";
import { whereArgument } from "../../../core/values/filter/condition.ts";
import { tool } from "../dialect.ts";
import { bytes, db, keyOf } from "./inputs.ts";

const MAX = { keys: 4_000, paths: 50 };

export const find = tool({
  name: "redis_find",
  description:
    "Count, filter, group or read many values in one call: keys by pattern, listed keys, or the elements of one key. " +
    'Paths are JSON Pointers (/plan, "" for all) into hashes, JSON, pickle and other encodings.',
  input: {
    pattern: v.optional(text()),
    keys: v.optional(listOf(bytes(), "", 1)),
    key: v.optional(bytes()),
    where: v.optional(whereArgument("")),
    select: v.optional(listOf(text())),
    group_by: v.optional(text()),
    sum: v.optional(text()),
    count: v.optional(integer("", 1)),
    seconds: v.optional(integer("", 0, 600)),
    cursor: handle(),
    db,
  },
  effect: "read",
  async run(input, call) {
    const { keys, key, where = [], select = [] } = input;
    if ((keys?.length ?? 0) > MAX.keys) throw invalid(`keys may name at most ${MAX.keys} keys.`, "Use pattern.");
    if (where.length + select.length > MAX.paths)
      throw invalid(`where and select may have ${MAX.paths} paths together.`);
    const named = {
      keys: keys?.map((each) => keyOf({ key: each }, call)),
      key: key === undefined ? key : keyOf({ key }, call),
    };
    return (await import("../find/find.ts")).find({ ...input, ...named }, call);
  },
});
