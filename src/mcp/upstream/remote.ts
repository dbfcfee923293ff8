import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { createStatelessFetch, fetchOnce } from "./remote-fetch.ts";

const FAREWELL_MS = 500;

export function remoteTransport(
  kind: "session" | "stateless" | "sse",
  url: string,
  headers: Record<string, string>,
): Transport {
  const options = { requestInit: { headers }, fetch: kind === "stateless" ? createStatelessFetch() : fetchOnce };
  if (kind === "sse") {
    const transport = new SSEClientTransport(new URL(url), options);
    // The event source would reconnect by itself, into a session that has never shaken hands.
    transport.onerror = (error) => void (error instanceof SseError && setTimeout(() => transport.close()));
    return transport;
  }
  const transport = new StreamableHTTPClientTransport(new URL(url), options);
  const close = transport.close.bind(transport);
  transport.close = async () => {
    transport.close = close;
    await Promise.race([transport.terminateSession().catch(() => {}), Bun.sleep(FAREWELL_MS)]);
    await close();
  };
  return transport;
}

/** An error's message. The SDK leaves the status out of that of a failed POST. */
export function causeOf(error: unknown): string {
  const { code, message } = Object(error);
  const [, status = code, body] =
    /^(?:Streamable HTTP error: )?Error POSTing to endpoint(?: \(HTTP (\d+)\))?:(.*)/s.exec(message) ?? [];
  return body === undefined ? message : [`HTTP ${status}`, body.trim()].filter(Boolean).join(": ");
}

/** The HTTP status with which a server turned a request down before running it. */
export function refusalStatus(error: unknown): number | undefined {
  const { code, message } = Object(error);
  const status = Number(/^Error POSTing to endpoint \(HTTP (\d+)\)/.exec(message)?.[1] ?? code);
  return /^(Streamable HTTP error|SSE error|Error POSTing)/.test(message) && status >= 400 && status < 500
    ? status
    : undefined;
}
