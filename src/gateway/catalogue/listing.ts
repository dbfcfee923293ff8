import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import type { Reply } from "../../core/tool.ts";
import type { RequestOptions } from "../../mcp/upstream/connection.ts";
import { ITEMS } from "./record.ts";

const MAX_PAGES = 10_000;
const MAX_LIST_CHARS = 64_000_000;
const METHOD_NOT_FOUND = -32601;

/** One connection to an upstream. Each request is sent once, and each fault is a Failure. */
export type Peer = {
  capabilities: Reply;
  isGateway: boolean;
  instructions?: string;
  request(method: string, params: Reply, options?: RequestOptions): Promise<Reply>;
};

const LISTS = {
  tools: { capability: "tools", method: "tools/list", id: "name" },
  prompts: { capability: "prompts", method: "prompts/list", id: "name" },
  resources: { capability: "resources", method: "resources/list", id: "uri" },
  resourceTemplates: { capability: "resources", method: "resources/templates/list", id: "uriTemplate" },
};
export type ListKind = keyof typeof LISTS;
export const KINDS: ListKind[] = ["tools", "prompts", "resources", "resourceTemplates"];

/** One odd item costs only itself, and the first of two with one name stands. */
async function listPages(peer: Peer, kind: ListKind): Promise<unknown[]> {
  const { method, id } = LISTS[kind];
  const items = new Map<unknown, unknown>();
  const cursors = new Set<unknown>();
  let cursor: unknown;
  let chars = 0;
  do {
    const page = await peer.request(method, cursor ? { cursor } : {});
    const listed = page[kind];
    if (!Array.isArray(listed)) throw new Failure("server_error", `The answer to ${method} holds no list.`);
    for (const item of listed) {
      const parsed = v.safeParse(ITEMS[kind], item);
      if (parsed.success && !items.has(item[id])) items.set(item[id], parsed.output);
    }
    chars += JSON.stringify(listed).length;
    cursor = page.nextCursor;
    if (cursors.has(cursor) || cursors.add(cursor).size > MAX_PAGES || chars > MAX_LIST_CHARS) {
      throw new Failure("server_error", `The pages of ${method} do not end.`);
    }
  } while (cursor);
  return [...items.values()];
}

/** Lists one kind through every page. Another gateway has nothing to offer, and many servers lack a method. */
export async function listKind(peer: Peer, kind: ListKind): Promise<unknown[]> {
  if (peer.isGateway || !peer.capabilities[LISTS[kind].capability]) return [];
  return listPages(peer, kind).catch((error: Failure) => {
    if (error.fields?.upstream_code === METHOD_NOT_FOUND) return [];
    throw error;
  });
}
