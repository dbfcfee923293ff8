import type { Environment } from "../config/resolve.ts";
import { EFFECTS, type Effect } from "./effect.ts";
import type { Failure } from "./failure.ts";
import type { Reply, ToolResult } from "./tool.ts";
import { cutText, fit } from "./truncate.ts";
import { maskResult } from "./values/mask-data.ts";
import type { Masks } from "./values/masks.ts";

/** What a tool must leave free of the reply limit, for the envelope and for its own small fields. */
export const ENVELOPE_BYTES = 700;
const MAX_ERROR_CHARS = 2_000;

type Ending = {
  tool: string;
  effect: Effect;
  scope: Reply;
  environment: Environment;
  /** There is more than one. */
  namesEnvironment: boolean;
  masks: Masks;
  /** The hint for a result that withholds an encoded value. */
  decodeHint?: string;
  reply?: Reply;
  failure?: Failure;
};

/** The one exit for results, errors and previews. It masks what the tool did not, and then cuts to the reply limit. */
export function shapeResult(ending: Ending, redact: (text: string) => string): ToolResult {
  const { tool, effect, scope, environment, namesEnvironment, masks, decodeHint, reply, failure } = ending;
  if (reply && EFFECTS[effect].isRelayed) return reply as ToolResult;
  const { settings, name } = environment;
  const result: Reply = { ok: !failure, tool, ...scope };
  if (namesEnvironment) result.environment = name;
  if (settings.production) result.production = `⚠️ PRODUCTION environment "${name}" ⚠️`;
  if (failure) {
    result.code = failure.code;
    result.error = cutText(masks.text(redact(failure.message)), MAX_ERROR_CHARS);
    result.hint = failure.hint && redact(failure.hint);
    if (failure.code === "conflict") result.conflict = true;
  }
  maskResult(masks, Object.assign(result, failure ? failure.fields : reply), decodeHint);
  const text = fit(result, settings["max-reply-bytes"]);
  return failure ? { content: [{ type: "text", text }], isError: true } : { content: [{ type: "text", text }] };
}
