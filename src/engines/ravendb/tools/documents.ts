import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { leading, replyRoom } from "../../../core/reply-budget.ts";
import { flag, integer, jsonText, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { jsonBytes } from "../../../core/truncate.ts";
import { isJsonObject } from "../../../core/values/exact-json.ts";
import { maskRecord } from "../../../core/values/mask-data.ts";
import { type RavenCall, type RavenTool, tool } from "../dialect.ts";
import { FILTER_ADVICE } from "../guard/rql.ts";
import { clauseAt, tokenize } from "../guard/rql-tokens.ts";
import { objectArgument } from "../json.ts";
import { answerTo, getDocument, resultsOf } from "./fetch.ts";
import { inferSchema } from "./infer-schema.ts";
import { roundingNote } from "./rounding.ts";

const MAX_ROWS = 200;
const FOR_MORE = "For more, `select` fewer fields, narrow the query, or page with `limit skip, take`.";
const SCHEMA_SAMPLE = 50;
const EXTRAS = [
  "Includes",
  "CounterIncludes",
  "TimeSeriesIncludes",
  "RevisionIncludes",
  "CompareExchangeValueIncludes",
  "Highlightings",
  "Explanations",
  "Timings",
];

/** The leading rows that fit in a reply beside `others`. */
function fitting(rows: Reply[], others: Reply, call: RavenCall): Reply[] {
  const limit = replyRoom(call.settings);
  return leading(
    rows.map((row) => maskRecord(call.masks, row)),
    limit - Math.min(jsonBytes(others), limit / 2),
  );
}

function memberAt(document: Reply, pointer: string): unknown {
  if (!pointer.startsWith("/")) throw invalid("The argument path must be a JSON Pointer, such as /Lines/0.");
  let value: unknown = document;
  for (const step of pointer.split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    if (!(isJsonObject(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) {
      throw invalid("The document has nothing at that path.", "Call read_document without path.");
    }
    value = (value as Reply)[key];
  }
  return value;
}

const readCollectionSample = tool({
  name: "read_collection_sample",
  description: `A few documents of a RavenDB collection, and its schema as inferred from the first ${SCHEMA_SAMPLE}.`,
  input: { collection: text(), limit: v.optional(integer("Documents to show. Default 3", 0)) },
  effect: "read",
  async run({ collection, limit = 3 }, call) {
    const query = `from '${collection.replace(/['\\]/g, "\\$&")}'`;
    const shown = Math.min(limit, MAX_ROWS);
    const answer = await answerTo(call, { kind: "query", query, pageSize: Math.max(shown, SCHEMA_SAMPLE) });
    const rows = resultsOf(answer);
    const summary = { collection, total: answer.TotalResults, sampled: rows.length, ...inferSchema(rows) };
    // The type of a field called Password is no password.
    for (const type of Object.values(summary.schema)) call.masks.cleared.add(String(type));
    const documents = fitting(rows.slice(0, shown), summary, call);
    const hint = rows.length === 0 ? "The collection is empty or does not exist. Call read_collections." : undefined;
    return { ...summary, documents, omitted: Math.min(rows.length, shown) - documents.length || undefined, hint };
  },
});

const readDocument = tool({
  name: "read_document",
  description: "One RavenDB document by its id, with its metadata.",
  input: { id: text(), path: v.optional(text("JSON Pointer to one part of a large document, such as /Lines/0")) },
  effect: "read",
  async run({ id, path }, call) {
    const stored = await getDocument(call, id);
    if (!stored) return { id, exists: false };
    const document = maskRecord(call.masks, stored);
    return path ? { id, exists: true, path, value: memberAt(document, path) } : { id, exists: true, document };
  },
});

const readQuery = tool({
  name: "read_query",
  description:
    "Run an RQL query that only reads. `where` and `order by` need an existing index; `filter` needs none: " +
    "from Orders filter Freight > $min select Company, Freight. Page with `limit skip, take`.",
  input: {
    query: text("RQL"),
    parameters: v.optional(jsonText("Values for $names, as a JSON object")),
    limit: v.optional(integer(`Most rows, up to ${MAX_ROWS}`, 1)),
    waitForNonStale: v.optional(flag("Wait for the index to catch up")),
  },
  effect: "read",
  async run({ query, parameters, limit, waitForNonStale: fresh }, call) {
    const tokens = tokenize(query);
    const usual = clauseAt(tokens, "limit") < 0 ? call.settings["ravendb.max-results"] : MAX_ROWS;
    const wanted = Math.min(limit ?? usual, MAX_ROWS);
    const values = objectArgument("parameters", parameters);
    // One more row shows whether there are more, where the server has no total.
    const answer = await answerTo(call, { kind: "query", query, parameters: values, pageSize: wanted + 1, fresh });
    const rows = resultsOf(answer);
    const extras = EXTRAS.filter((name) => Object.keys(answer[name] ?? {}).length > 0).map((name) => [
      name,
      answer[name],
    ]);
    const included = extras.length > 0 ? Object.fromEntries(extras) : undefined;
    const note = roundingNote(query, values, rows.slice(0, wanted));
    const results = fitting(rows.slice(0, wanted), { included, note }, call);
    const hasMore = rows.length > results.length || rows.length === answer.CutToRows;
    // The server's total counts the rows before `filter` and `distinct`, and is -1 where it did not count.
    const isCounted =
      (answer.TotalResults as number) >= 0 && ["filter", "distinct"].every((word) => clauseAt(tokens, word) < 0);
    return {
      results,
      included,
      returned: results.length,
      total: isCounted ? answer.TotalResults : undefined,
      has_more: hasMore,
      omitted: Math.min(rows.length, wanted) - results.length || undefined,
      index: answer.IndexName,
      stale: answer.IsStale,
      scanned: answer.ScannedResults || undefined,
      duration_ms: answer.DurationInMs,
      note,
      hint: hasMore ? FOR_MORE : rows.length === 0 && answer.ScannedResults ? FILTER_ADVICE : undefined,
    };
  },
});

export const documentReads: RavenTool[] = [readCollectionSample, readDocument, readQuery];
