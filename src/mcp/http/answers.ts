// The SDK answers only with event streams, and only to a client that names both forms. Others get plain JSON from here.
import { restoreLongIds } from "../message.ts";

/** Says which form the client takes, and makes its request acceptable to the SDK. */
export function negotiate({ headers, method }: Request): "events" | "json" | undefined {
  const accept = (headers.get("accept") ?? "*/*").toLowerCase();
  const other = method === "GET" ? /\*\/\*|text\/\*/ : /\*\/\*|application\/(json|\*)/;
  const form = accept.includes("text/event-stream") ? "events" : other.test(accept) ? "json" : undefined;
  if (form) headers.set("accept", "application/json, text/event-stream");
  return form;
}

const isStream = (response: Response): boolean => response.headers.get("content-type") === "text/event-stream";

/** The JSON text of a response's answer, without its progress reports. A notification or a cancelled call has none. */
export async function answerIn(response: Response): Promise<string | undefined> {
  const text = await response.text();
  const messages = isStream(response)
    ? text.split("\n").flatMap((line) => (line.startsWith("data: ") ? line.slice(6) : []))
    : [text];
  return messages.findLast((message) => message !== "" && !("method" in JSON.parse(message)));
}

export function jsonResponse(text: string | undefined, session: string | null): Response {
  const headers = new Headers(session ? { "Mcp-Session-Id": session } : {});
  if (text === undefined) return new Response(null, { status: 202, headers });
  headers.set("Content-Type", "application/json");
  return new Response(text, { headers });
}

export async function asJson(response: Response): Promise<Response> {
  return isStream(response) ? jsonResponse(await answerIn(response), response.headers.get("mcp-session-id")) : response;
}

/** Each event comes as one chunk, so no id is split between two. */
export function withLongIds(response: Response): Response {
  const restoring = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, out) => out.enqueue(Buffer.from(restoreLongIds(Buffer.from(chunk).toString()))),
  });
  return new Response(response.body?.pipeThrough(restoring), response);
}
