import * as v from "valibot";
import { listOf, oneOf } from "../../../core/schema.ts";
import { CHECKS } from "../diagnosis/check-names.ts";
import type { Audience } from "../diagnosis/wording.ts";
import { tool } from "../dialect.ts";
import { db } from "./inputs.ts";

export const diagnoseFor = (audience: Audience) =>
  tool({
    name: "redis_diagnose",
    description:
      "Start here when Redis is slow, full or failing. Checks every node in a few seconds. Findings are ranked, name " +
      "the key, pattern or client responsible, and give the next step.",
    input: { checks: v.optional(listOf(oneOf([...CHECKS]), "Default: all")), db },
    effect: "read",
    run: async ({ checks }, call) => (await import("../diagnosis/diagnose.ts")).diagnose(checks, call, audience),
  });

export const diagnose = diagnoseFor("model");
