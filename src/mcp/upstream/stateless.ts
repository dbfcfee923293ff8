import { version } from "../../../package.json";
import { isRecord } from "../../core/arguments.ts";
import { Failure } from "../../core/failure.ts";
import type { Reply } from "../../core/tool.ts";
import { isJsonObject, spellingOf } from "../../core/values/exact-json.ts";
import { STATELESS_VERSION, VERSION_KEY } from "../protocol.ts";

// Protocol 2026-07-28 has no handshake and no session: every request says for itself what a handshake would.

const MAX_ROUNDS = 20;
export const CLIENT_INFO = { name: "mcp-redis-gateway", version };
/** Carries a call's own HTTP headers through the SDK to our `fetch`, which takes it out again. */
const HEADERS_KEY = "mcp-redis/headers";

/** Plain ASCII goes as it is, and anything else as Base64 between markers. */
function headerValue(text: string): string {
  const isPlain = /^[!-~]([\t -~]*[!-~])?$/.test(text) && !/^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** A tool's schema may ask for some arguments to be repeated as headers, for routers. */
function argumentHeaders(schema: unknown, value: unknown): [string, string][] {
  if (!isRecord(schema) || value === undefined || value === null) return [];
  const { properties, "x-mcp-header": name } = schema;
  if (isJsonObject(value))
    return Object.entries(properties ?? {}).flatMap(([key, member]) => argumentHeaders(member, value[key]));
  const isHeaderName = typeof name === "string" && /^[\w!#$%&'*+.^`|~-]+$/.test(name);
  return isHeaderName ? [[`mcp-param-${name}`, headerValue(spellingOf(value) ?? String(value))]] : [];
}

/** `inputSchema` is given for a tool that is called over HTTP. */
export function statelessParams(params: Reply, inputSchema?: Reply): Reply {
  const _meta = {
    [VERSION_KEY]: STATELESS_VERSION,
    "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  return { ...params, _meta, ...(inputSchema && { [HEADERS_KEY]: argumentHeaders(inputSchema, params.arguments) }) };
}

/** The headers and the body with which a message is posted. */
export function statelessPost(message: Reply, given: RequestInit["headers"]): { headers: Headers; body: string } {
  const { [HEADERS_KEY]: own, ...params } = isRecord(message.params) ? message.params : {};
  const headers = new Headers(given);
  headers.set("mcp-protocol-version", STATELESS_VERSION);
  headers.set("mcp-method", String(message.method));
  const name = params.name ?? params.uri;
  if (typeof name === "string") headers.set("mcp-name", headerValue(name));
  for (const [header, value] of Array.isArray(own) ? own : []) headers.set(header, value);
  return { headers, body: JSON.stringify({ ...message, params }) };
}

/**
 * Gives the result in the form of earlier versions. A server may answer with only a state to come back with, which
 * continues the same call. One that asks for a person's input, or a model's, cannot be served.
 */
export async function completeResult(name: string, send: (more: Reply) => Promise<Reply>): Promise<Reply> {
  let more: Reply = {};
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const { resultType, ttlMs: _, cacheScope: __, ...result } = await send(more);
    if (resultType === undefined || resultType === "complete") {
      const { structuredContent } = result;
      // Earlier versions allow only an object there.
      const isBare = structuredContent !== undefined && !isJsonObject(structuredContent);
      return isBare ? { ...result, structuredContent: { result: structuredContent } } : result;
    }
    if (typeof result.requestState !== "string" || Object.keys(result.inputRequests ?? {}).length > 0) break;
    more = { requestState: result.requestState };
    await Bun.sleep(round * 100);
  }
  throw new Failure(
    "server_error",
    `Server ${name} did not finish the call: it asks for input that the gateway does not pass on.`,
    "Give the missing input as arguments, if the tool takes them.",
  );
}
