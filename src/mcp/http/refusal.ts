import type { RequestId } from "@modelcontextprotocol/sdk/types.js";

const SERVER_ERROR = -32_000;

type RefusalDetails = { code?: number; id?: RequestId; headers?: Record<string, string> };

/** The answer to a request that was not run: an HTTP status, and the reason as a JSON-RPC error. */
export function refusal(
  status: number,
  message: string,
  { code = SERVER_ERROR, id, headers }: RefusalDetails = {},
): Response {
  return Response.json({ jsonrpc: "2.0", id: id ?? null, error: { code, message } }, { status, headers });
}

export function overLimit(setting: string, id?: RequestId): Response {
  const message = `The server is at its limit (${setting}). Nothing was run; try again shortly.`;
  return refusal(503, message, { id, headers: { "Retry-After": "1" } });
}
