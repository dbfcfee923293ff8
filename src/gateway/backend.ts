import { nearest } from "../config/table.ts";
import type { Backend } from "../core/engine.ts";
import { asFailure, Failure, invalid, refused } from "../core/failure.ts";
import type { Channel, Reply } from "../core/tool.ts";
import type { Catalogue } from "./catalogue/catalogue.ts";
import type { Found, Search } from "./search.ts";

export type ToolCall = { server: string; tool: string; arguments: Reply; effect: "read" | "write" };
export type Gateway = { op: ToolCall | { search: Parameters<Search>[0] }; answer: Reply | Found; scope: Reply };

export function notReadOnly(): Failure {
  return refused("That tool is not marked read-only.", "Call it with call_write_tool, if that is offered.");
}

export function unknownTool(name: string, known: string[]): Failure {
  const advice = known.length > 0 ? ` Did you mean ${nearest(name, known)}?` : "";
  return invalid(`That server has no such tool.${advice}`, "Take server and tool from search_tools.");
}

export function createBackend(catalogue: Catalogue, search: Search): Backend<Gateway> {
  async function send({ server, tool: name, arguments: given, effect }: ToolCall, channel: Channel): Promise<Reply> {
    const { peer, tools } = await catalogue.serverFor(server, name).upstream.use();
    const policy = catalogue.policy();
    const tool = tools.find((each) => each.name === name);
    if (!tool) {
      const known = tools.map((each) => each.name).filter((each) => policy.allows(server, each));
      throw unknownTool(name, known);
    }
    const isReadOnly = policy.isReadOnly(server, tool);
    if (effect === "read" && !isReadOnly) throw notReadOnly();
    const result = await peer.request("tools/call", { name, arguments: given }, channel, !isReadOnly);
    if (Array.isArray(result.content) || (result.content === undefined && result.structuredContent)) return result;
    throw new Failure(
      isReadOnly ? "server_error" : "outcome_unknown",
      `Server ${server} answered with no tool result.`,
    );
  }

  return {
    scope: ({ server, tool }) => (server === undefined ? {} : { server, upstream_tool: tool }),
    inspect(op) {
      if ("search" in op) return { effect: "read" };
      catalogue.serverFor(op.server, op.tool);
      return { effect: op.effect, names: [`${op.server}/${op.tool}`] };
    },
    read: (op, _, channel) => ("search" in op ? search(op.search) : send(op, channel)),
    async write([op], _, terms) {
      try {
        return { answers: [await send(op as ToolCall, terms)] };
      } catch (error) {
        return { answers: [], failure: asFailure(error) };
      }
    },
    describe: () => ({ servers: catalogue.servers().map(({ spec }) => spec.name) }),
    close() {},
  };
}
