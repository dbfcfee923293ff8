import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { ErrorCode, type RequestId } from "@modelcontextprotocol/sdk/types.js";
import { createServer, type OpenService } from "../server.ts";
import { refusal } from "./refusal.ts";

export type IncomingMessage = { id?: RequestId; method?: string; params?: { requestId?: RequestId } };

/** One MCP session: its own service, and so its own environment and tokens. */
export type HttpSession = {
  id: string;
  /** Whether it has shaken hands. */
  isOpen(): boolean;
  handle(request: Request, message: IncomingMessage | undefined): Promise<Response>;
  close(): Promise<void>;
};

export function isRequest(message: IncomingMessage | undefined): message is IncomingMessage & { id: RequestId } {
  return message?.id !== undefined && message.method !== undefined;
}

/** `onClose` runs once: when the client says goodbye, has been idle for `idleMs`, or is closed. */
export function createHttpSession(open: OpenService, idleMs: number, onClose: () => void): HttpSession {
  const id = crypto.randomUUID();
  const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => id });
  const unanswered = new Set<RequestId>();
  let isListening = false;
  const idle = setTimeout(() => (isListening || unanswered.size > 0 ? idle.refresh() : transport.close()), idleMs);

  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!("method" in message) && message.id !== undefined && unanswered.delete(message.id)) idle.refresh();
    return send(message, options);
  };
  transport.onclose = () => {
    clearTimeout(idle);
    onClose();
  };
  const connected = createServer(open).connect(transport);

  /** The SDK never answers a cancelled request, so it would keep the request's stream open for good. */
  function release(cancelled: RequestId): void {
    transport.closeSSEStream(cancelled);
    // With the stream gone this reaches nobody, and makes the transport forget the request.
    transport.send({ jsonrpc: "2.0", id: cancelled, result: {} }).catch(() => {});
  }

  async function call(request: Request, message: IncomingMessage & { id: RequestId }): Promise<Response> {
    // Otherwise the first call's answer would go to the second.
    if (unanswered.has(message.id)) {
      return refusal(400, "A request with this id is still running.", {
        code: ErrorCode.InvalidRequest,
        id: message.id,
      });
    }
    unanswered.add(message.id);
    const response = await transport.handleRequest(request, { parsedBody: message });
    if (response.status !== 200) unanswered.delete(message.id);
    return response;
  }

  return {
    id,
    isOpen: () => transport.sessionId !== undefined,
    async handle(request, message) {
      await connected;
      idle.refresh();
      if (isRequest(message)) return call(request, message);
      const response = await transport.handleRequest(request, { parsedBody: message });
      if (!response.ok) return response;
      const cancelled = message?.method === "notifications/cancelled" && message.params?.requestId;
      if (cancelled && unanswered.has(cancelled)) release(cancelled);
      if (request.method === "GET") {
        isListening = true;
        request.signal.addEventListener("abort", () => {
          isListening = false;
          idle.refresh();
        });
      }
      return response;
    },
    close: () => transport.close(),
  };
}
