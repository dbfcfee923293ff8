import type { Environment } from "../config/resolve.ts";
import type { Failure } from "./failure.ts";
import { type Reply, VERBATIM } from "./tool.ts";
import { cutText, fit } from "./truncate.ts";

export type ToolResult = { content: { type: "text"; text: string }[]; isError?: boolean };

/** What a tool must leave free of the reply limit, for the envelope and for its own small fields. */
export const ENVELOPE_BYTES = 700;
const MAX_ERROR_CHARS = 2_000;

type Ending = { tool: string; scope: Reply; environment: Environment; reply?: Reply; failure?: Failure };

/** The one exit for results, errors and previews. */
export function shapeResult(ending: Ending, redact: (text: string) => string): ToolResult {
  const { tool, scope, environment, reply, failure } = ending;
  if (reply && VERBATIM in reply) return reply[VERBATIM] as ToolResult;
  const { settings, name } = environment;
  const result: Reply = { ok: !failure, tool, ...scope };
  if (settings.production) result.production = `⚠️ PRODUCTION environment "${name}" ⚠️`;
  if (failure) {
    result.code = failure.code;
    result.error = cutText(redact(failure.message), MAX_ERROR_CHARS);
    result.hint = failure.hint && redact(failure.hint);
    if (failure.code === "conflict") result.conflict = true;
  }
  const text = fit(Object.assign(result, failure ? failure.fields : reply), settings["max-reply-bytes"]);
  return failure ? { content: [{ type: "text", text }], isError: true } : { content: [{ type: "text", text }] };
}
