import { decodeValue } from "../../../../../core/values/decoders/decode.ts";
import type { JsonObject } from "../../../../../core/values/exact-json.ts";
import type { FailedJob } from "../../library.ts";
import { ageOf, asList, asString, parseJson, toBytes } from "../../stored-values.ts";

/** The sorted sets that hold the jobs of all queues, by our name for their state. */
export const SHARED_SETS = { delayed: "schedule", retry: "retry", failed: "dead" } as const;

/** Base64 of zlib of JSON, or before version 6 a plain list. */
function backtraceOf(stored: unknown): string | undefined {
  const lines =
    typeof stored === "string" ? parseJson(toBytes(decodeValue(Buffer.from(stored, "base64")).bytes)) : stored;
  return asList(lines).join("\n") || undefined;
}

export function describe(job: JsonObject, state: FailedJob["state"], now: number): FailedJob {
  return {
    id: toBytes(asString(job.jid) ?? ""),
    state,
    name: asString(job.wrapped) ?? asString(job.class),
    reason: [job.error_class, job.error_message].filter(asString).join(": ") || undefined,
    seconds: ageOf(job.retried_at ?? job.failed_at, now),
    traceback: async () => backtraceOf(job.error_backtrace),
  };
}
