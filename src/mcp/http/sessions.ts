import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import type { Settings } from "../../config/table.ts";
import { isRecord } from "../../core/arguments.ts";
import type { Handler, OpenService } from "../server.ts";
import { overLimit, refusal } from "./refusal.ts";
import { type Client, createClient, isRequest, type Message } from "./session.ts";

const SESSION_NOT_FOUND = -32_001;
/** Left alone, the collector lets the garbage of many overlapping calls grow to twice what is in use. */
const CALLS_PER_COLLECTION = 2_000;

export type Sessions = {
  /** Passes a request to the session that it names, or opens one. */
  handle(request: Request): Promise<Response>;
  callsInFlight(): number;
  close(): Promise<void>;
};

const utf8 = new TextDecoder("utf-8", { fatal: true });

async function readMessage(request: Request): Promise<Message | Response> {
  let message: unknown;
  try {
    message = JSON.parse(utf8.decode(await request.bytes()));
  } catch {
    return refusal(400, "Parse error: the body must be one JSON-RPC message in UTF-8.", { code: ErrorCode.ParseError });
  }
  if (isRecord(message)) return message;
  return refusal(400, "Invalid request: a message must be one JSON object.", { code: ErrorCode.InvalidRequest });
}

export function createSessions(settings: Settings, open: OpenService): Sessions {
  const clients = new Map<string, Client>();
  let calls = 0;
  let finished = 0;

  /** A call counts until its work ends, even if its client has cancelled it or left. */
  function counted(handler: Handler): Handler {
    return async (params, channel) => {
      calls++;
      try {
        return await handler(params, channel);
      } finally {
        calls--;
        if (++finished % CALLS_PER_COLLECTION === 0) setTimeout(() => Bun.gc(true));
      }
    };
  }

  const openCounted: OpenService = (notify) => {
    const service = open(notify);
    const handlers = Object.entries(service.handlers).map(([method, handler]) => [method, counted(handler)]);
    return { ...service, handlers: Object.fromEntries(handlers) };
  };

  async function welcome(request: Request, message: Message | undefined): Promise<Response> {
    if (!isRequest(message) || message.method !== "initialize") {
      const advice = "Send initialize first, then its Mcp-Session-Id header with every request.";
      return refusal(400, advice, { id: isRequest(message) ? message.id : undefined });
    }
    if (clients.size >= settings["http.max-sessions"]) return overLimit("http.max-sessions", message.id);
    const client = createClient(openCounted, settings["http.session-idle-seconds"] * 1000, () =>
      clients.delete(client.id),
    );
    clients.set(client.id, client);
    const response = await client.handle(request, message);
    if (!client.isOpen()) await client.close();
    return response;
  }

  return {
    async handle(request) {
      const message = request.method === "POST" ? await readMessage(request) : undefined;
      if (message instanceof Response) return message;
      const id = request.headers.get("mcp-session-id");
      if (!id) return welcome(request, message);
      const client = clients.get(id);
      if (!client) {
        return refusal(404, "Session not found: it has ended or expired. Send initialize for a new one.", {
          code: SESSION_NOT_FOUND,
        });
      }
      if (isRequest(message) && message.method !== "ping" && calls >= settings["http.max-calls"]) {
        return overLimit("http.max-calls", message.id);
      }
      return client.handle(request, message);
    },
    callsInFlight: () => calls,
    async close() {
      await Promise.all([...clients.values()].map((client) => client.close()));
    },
  };
}
