import * as v from "valibot";
import type { Settings } from "../config/table.ts";
import { isRecord } from "../core/arguments.ts";
import { invalid } from "../core/failure.ts";
import { integer, jsonText, text } from "../core/schema.ts";
import { orElse, type ReadAction, type Tool, toolsOf } from "../core/tool.ts";
import { cutText } from "../core/truncate.ts";
import type { Gateway, ToolCall } from "./backend.ts";
import type { Entry } from "./catalogue/record.ts";
import type { OwnTools } from "./own-tools.ts";
import { searchReply } from "./search-reply.ts";

const tool = toolsOf<Gateway>();
const MAX_LIMIT = 50;
const MAX_QUERY_CHARS = 2_000;
const MAX_NAMES_CHARS = 1_200;

export type Surroundings = {
  settings: Settings;
  servers: string[];
  own: OwnTools;
  onFound(client: string, entries: Entry[]): void;
};

function searchTools({ settings, servers, onFound }: Surroundings): Tool<Gateway> {
  const names = servers.join(", ");
  const shown =
    names.length > MAX_NAMES_CHARS ? `${names.slice(0, names.lastIndexOf(", ", MAX_NAMES_CHARS))} and more` : names;
  return tool({
    name: "search_tools",
    description:
      "Find tools for a task by meaning. Search before you decide that something cannot be done, and once for each " +
      `step of a job. Returns each tool's server, name and input schema. Servers: ${shown || "none"}.`,
    input: {
      query: v.pipe(
        text("What the tool should do, in a few words. Name a server to prefer it"),
        v.trim(),
        v.minLength(1),
      ),
      limit: v.optional(integer(`Default ${settings["gateway.top-k"]}, at most ${MAX_LIMIT}`, 1)),
    },
    effect: "read",
    async run({ query, limit = settings["gateway.top-k"] }, call) {
      const search = {
        text: cutText(query, MAX_QUERY_CHARS),
        limit: Math.min(limit, MAX_LIMIT),
        minScore: settings["gateway.min-score"],
        readOnly: call.settings["read-only"],
      };
      const found = await call.read({ kind: "search", search });
      onFound(
        call.client,
        found.hits.map((hit) => hit.entry),
      );
      return searchReply(found, call.settings["max-reply-bytes"]);
    },
  });
}

/** A number that a double would round goes upstream with the digits that it came with. */
function keepDigits(_: string, value: unknown, context?: { source?: string }): unknown {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded ? JSON.rawJSON(context?.source as string) : value;
}

const name = v.pipe(text("From search_tools"), v.maxLength(500));
const target = {
  server: name,
  tool: name,
  arguments: v.optional(jsonText("A JSON object that fits the tool's input_schema")),
};
type Target = { server: string; tool: string; arguments?: string };

function callOf(input: Target, effect: ToolCall["effect"], isOwn: boolean): ToolCall {
  const given = JSON.parse(input.arguments ?? "{}", isOwn ? undefined : keepDigits) ?? {};
  if (!isRecord(given)) throw invalid("The argument arguments must be a JSON object.");
  return { ...input, kind: "call", arguments: given, effect };
}

export function gatewayTools(surroundings: Surroundings): Tool<Gateway>[] {
  const { own } = surroundings;
  /** Our own tools take the runner's path themselves, with its lock, preview, undo and audit line. */
  const ownAction =
    (effect: ToolCall["effect"]) =>
    ({ server }: Target): ReadAction<Gateway, Target> | undefined =>
      server === own.name
        ? { effect: "relay-read", run: (input, call) => own.call(callOf(input, effect, true), call) }
        : undefined;

  const callReadTool = tool({
    name: "call_read_tool",
    description: "Run a tool that search_tools returned with read_only true.",
    input: target,
    effect: "relay-read",
    run: (input, call) => call.read(callOf(input, "read", false)),
  });

  const callWriteTool = tool({
    name: "call_write_tool",
    description:
      "Run a tool that search_tools returned with read_only false. The gateway cannot preview or undo what it does.",
    input: target,
    effect: "relay-write",
    plan: async (input) => ({ op: callOf(input, "write", false), result: (answer) => answer }),
  });

  return [
    searchTools(surroundings),
    orElse(callReadTool, ownAction("read")),
    orElse(callWriteTool, ownAction("write")),
  ];
}
