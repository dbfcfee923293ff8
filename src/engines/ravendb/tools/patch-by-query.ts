import * as v from "valibot";
import { refused } from "../../../core/failure.ts";
import { jsonText, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Condition, Document, RavenCall, RavenTool, ReadOp } from "../dialect.ts";
import { checkWritableCollection } from "../guard/document.ts";
import { withoutUpdate, withUpdate } from "../guard/rql-outline.ts";
import { objectArgument } from "../json.ts";
import { roomFor } from "./change.ts";
import { answerTo, documentOp, resultsOf } from "./fetch.ts";
import { previewAndWrite } from "./pair.ts";
import { describeTestRun } from "./test-run.ts";

const SAMPLES = 3;
const WARNING =
  "Only these samples were tested; the script may take other branches elsewhere. The server commits in batches, " +
  "so an error part of the way leaves the earlier documents patched.";

type Patch = { query: string; parameters: Reply };

function countOf(answer: Reply | undefined): number {
  return (answer?.CappedMaxResults ?? answer?.TotalResults) as number;
}

function unchanged({ "@metadata": metadata }: Document): Condition {
  return {
    read: documentOp(metadata["@id"] as string, "true"),
    holds: (answer) =>
      (resultsOf(answer)[0] as Document | undefined)?.["@metadata"]["@change-vector"] === metadata["@change-vector"],
    otherwise: "A document that the preview showed has changed since.",
  };
}

async function preview(patch: Patch, call: RavenCall): Promise<{ shown: Reply; requires: Condition[] }> {
  const matches = {
    kind: "query",
    ...patch,
    query: withoutUpdate(patch.query),
    metadataOnly: true,
    fresh: true,
  } as const;
  // Some queries are counted only when no rows are asked for.
  const count: ReadOp = { ...matches, pageSize: 0 };
  const total = countOf(await answerTo(call, count));
  const found = resultsOf(await answerTo(call, { ...matches, pageSize: SAMPLES })) as Document[];
  const samples: Reply[] = [];
  for (const { "@metadata": metadata } of found) {
    const id = metadata?.["@id"];
    if (typeof id !== "string")
      throw refused("The query's results are not documents.", "Use a collection or a map index.");
    checkWritableCollection(String(metadata["@collection"] ?? "@empty"));
    const run = await answerTo(call, { kind: "test_patch_by_query", ...patch, id });
    samples.push({ id, ...describeTestRun(run, roomFor(found.length, call), call.masks) });
  }
  const noMore: Condition = {
    read: count,
    holds: (answer) => countOf(answer) <= total,
    otherwise: `The query now matches more documents than the ${total} of the preview.`,
  };
  const warning = total > samples.length ? WARNING : undefined;
  return { shown: { total, warning, samples }, requires: [noMore, ...found.map(unchanged)] };
}

export const patchByQuery: RavenTool[] = previewAndWrite({
  name: "patch_by_query",
  does: "a JavaScript patch of every RavenDB document that a query matches",
  details: `The result is the total, and the diffs of ${SAMPLES} documents patched in test mode.`,
  input: {
    query: text("RQL: from index 'Orders/ByStatus' where Status = $old update { this.Status = 'new' }"),
    script: v.optional(text("The script, if the query has no update clause")),
    parameters: v.optional(jsonText("Values for $names, as a JSON object")),
  },
  async plan({ query, script, parameters }, call) {
    const patch = {
      query: script ? withUpdate(query, script) : query,
      parameters: objectArgument("parameters", parameters),
    };
    return {
      op: { kind: "patch_by_query", ...patch },
      async preview() {
        const { shown, requires } = await preview(patch, call);
        return { shown, op: { kind: "patch_by_query", ...patch, requires } };
      },
      result(state) {
        const { OperationId, Status, Result, Progress } = state as Record<string, Reply | undefined> & {
          Status: string;
        };
        if (Status === "Completed") return { finished: true, processed: Result?.Total };
        const hint = "The patch goes on in the server; do not repeat it. read_ongoing_tasks lists it until it ends.";
        return { finished: false, processed: Progress?.Processed ?? 0, operation_id: OperationId, hint };
      },
    };
  },
});
