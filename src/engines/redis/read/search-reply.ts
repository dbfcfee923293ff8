import type { Resp } from "../command.ts";
import { arrayOf, pairsOf, stringsOf } from "../replies.ts";

/** A search that ran out of time answers with what it has found so far, and says so only over RESP3. */
export const WARNS_OVER_RESP3: ReadonlySet<string> = new Set(["FT.SEARCH", "FT.AGGREGATE", "FT.CURSOR READ"]);

/** What RESP2 gives for each result, in its order. */
const RESULT_PARTS = ["id", "score", "payload", "sortkey", "extra_attributes"];

function partsOf(result: Resp): Resp[] {
  const fields = pairsOf(result);
  return RESULT_PARTS.filter((name) => fields.has(name)).map((name) => {
    const part = fields.get(name) ?? null;
    // A score is a double here, and text in RESP2.
    return typeof part === "string" ? Buffer.from(part) : part;
  });
}

/** A search's reply over RESP3, whose maps come as flat lists, in the shape that RESP2 and `redis-cli` give it. */
export function searchReplyOf(reply: Resp): { reply: Resp; warnings: string[] } {
  const [first, ...rest] = Array.isArray(reply) ? reply : [];
  if (Array.isArray(first)) {
    // WITHCURSOR puts the cursor after it.
    const inner = searchReplyOf(first);
    return { reply: [inner.reply, ...rest], warnings: inner.warnings };
  }
  // Before version 2.8 the module has only the one shape, which starts with a number.
  const fields = first instanceof Buffer ? pairsOf(reply) : undefined;
  if (!fields?.has("results")) return { reply, warnings: [] };
  return {
    reply: [fields.get("total_results") ?? null, ...arrayOf(fields.get("results")).flatMap(partsOf)],
    warnings: stringsOf(fields.get("warning") ?? fields.get("error")),
  };
}
