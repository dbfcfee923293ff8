import * as v from "valibot";
import { integer, text } from "../../../core/schema.ts";
import type { Audience } from "../diagnosis/wording.ts";
import { tool } from "../dialect.ts";
import { cursor, db } from "./inputs.ts";

export const analyzeKeyspaceFor = (audience: Audience) =>
  tool({
    name: "redis_analyze_keyspace",
    description:
      "What uses memory, what grows, and what never expires. Infers key patterns and gives each one's keys, bytes, " +
      "TTLs and fields, the biggest keys, and growth with the time until full. Estimates until finished.",
    input: {
      pattern: v.optional(text("Glob. Default: *")),
      seconds: v.optional(integer("Time to scan. Default: 5", 1, 600)),
      count: v.optional(integer("Patterns to list. Default: 15", 1, 500)),
      since_hours: v.optional(
        v.pipe(v.number(), v.minValue(0), v.description("Growth since the run nearest this age. Default: the last")),
      ),
      cursor,
      db,
    },
    effect: "read",
    run: async (input, call) =>
      (await import("../diagnosis/keyspace/analyze.ts")).analyzeKeyspace(input, call, audience),
  });

export const analyzeKeyspace = analyzeKeyspaceFor("model");
