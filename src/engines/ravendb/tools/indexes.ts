import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { cutText } from "../../../core/truncate.ts";
import { type RavenCall, type RavenTool, tool } from "../dialect.ts";
import type { Resource } from "../guard/routes.ts";
import { compact } from "../json.ts";
import { get, NO_INDEX, resultsOf } from "./fetch.ts";

const MAX_ERRORS = 10;
const oneOrAll = { name: v.optional(text("Index name. Default: all indexes")) };

async function aboutIndexes(call: RavenCall, resource: Resource, name: string | undefined): Promise<Reply[]> {
  const answer = await call.read({ kind: "get", resource, search: { name: name || undefined } });
  if (!answer) throw invalid(...NO_INDEX);
  return resultsOf(answer);
}

function latestErrors({ Name, Errors }: Reply): Reply {
  const all = Errors as Reply[];
  const latest = all.slice(-MAX_ERRORS).map((each) => {
    const withoutStack = String(each.Error).replace(/\r?\n +at .*/g, "");
    return { ...each, Error: cutText(withoutStack, 700) };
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
      const indexes = (await aboutIndexes(call, "indexStats", undefined)).map((each) => ({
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
    run: async ({ name }, call) => ({ definition: compact((await aboutIndexes(call, "indexes", name))[0] ?? {}) }),
  }),
  tool({
    name: "read_index_stats",
    description: "Map and reduce counts, rates, lag and last use of RavenDB indexes.",
    input: oneOrAll,
    effect: "read",
    run: async ({ name }, call) => ({ indexes: (await aboutIndexes(call, "indexStats", name)).map(compact) }),
  }),
  tool({
    name: "read_index_errors",
    description: `The latest ${MAX_ERRORS} errors of each RavenDB index that has any, with the documents that caused them.`,
    input: oneOrAll,
    effect: "read",
    async run({ name }, call) {
      const indexes = (await aboutIndexes(call, "indexErrors", name)).map(latestErrors);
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
