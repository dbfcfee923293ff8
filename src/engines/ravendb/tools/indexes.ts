import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Masks } from "../../../core/values/masks.ts";
import type { IndexErrors } from "../answers.ts";
import { type RavenTool, tool } from "../dialect.ts";
import { compact } from "../json.ts";
import { get, NO_INDEX } from "./fetch.ts";

const MAX_ERRORS = 10;
const oneOrAll = { name: v.optional(text("Index name. Default: all indexes")) };

function rowsOf<Row>(answer: { Results?: Row[] } | undefined): Row[] {
  if (!answer) throw invalid(...NO_INDEX);
  return answer.Results ?? [];
}

function latestErrors({ Name, Errors: all }: IndexErrors, masks: Masks): Reply {
  const latest = all.slice(-MAX_ERRORS).map((each) => {
    const withoutStack = String(each.Error).replace(/\r?\n +at .*/g, "");
    return { ...each, Error: masks.show(withoutStack, [], { maxChars: 700 }).shown };
  });
  return { name: Name, count: all.length, latest };
}

export const indexReads: RavenTool[] = [
  tool({
    name: "read_indexes",
    description: "List the RavenDB indexes, with their collections, state, size and staleness.",
    input: {},
    effect: "read",
    async run(_, call) {
      const indexes = rowsOf(await call.read({ kind: "indexStats" })).map((each) => ({
        name: each.Name,
        type: each.Type,
        collections: Object.keys(each.Collections ?? {}),
        state: each.State,
        stale: each.IsStale,
        entries: each.EntriesCount,
        errors: each.ErrorsCount || undefined,
      }));
      return { indexes };
    },
  }),
  tool({
    name: "read_index_definition",
    description: "The maps, reduce and field options of one RavenDB index.",
    input: { name: v.pipe(text(), v.minLength(1)) },
    effect: "read",
    run: async ({ name }, call) => ({
      definition: compact(rowsOf(await call.read({ kind: "indexes", search: { name } }))[0] ?? {}),
    }),
  }),
  tool({
    name: "read_index_stats",
    description: "Map and reduce counts, rates, lag and last use of RavenDB indexes.",
    input: oneOrAll,
    effect: "read",
    run: async ({ name }, call) => ({
      indexes: rowsOf(await call.read({ kind: "indexStats", search: { name: name || undefined } })).map(compact),
    }),
  }),
  tool({
    name: "read_index_errors",
    description: `The latest ${MAX_ERRORS} errors of each RavenDB index that has any, with the documents that caused them.`,
    input: oneOrAll,
    effect: "read",
    async run({ name }, call) {
      const answer = await call.read({ kind: "indexErrors", search: { name: name || undefined } });
      const indexes = rowsOf(answer).map((each) => latestErrors(each, call.masks));
      return { indexes: indexes.filter((index) => index.count !== 0) };
    },
  }),
  tool({
    name: "read_indexing_status",
    description: "Whether indexing is running, paused or disabled, for the RavenDB database and for each index.",
    input: {},
    effect: "read",
    async run(_, call) {
      const { Status, Indexes } = await get(call, "indexingStatus");
      return { status: Status, indexes: Indexes };
    },
  }),
];
