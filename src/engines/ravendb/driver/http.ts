import * as http from "node:http";
import * as https from "node:https";
import type { SecureContextOptions } from "node:tls";
import { readBounded } from "../../../core/bounded-body.ts";
import type { HttpRequest } from "../guard/routes.ts";
import { MAX_RESPONSE_BYTES } from "../too-large.ts";

const CONNECT_TIMEOUT_MS = 3_000;

export type HttpResponse = { status: number; text: string };

/** No whole answer came. `sent` is false only when the request cannot have reached the server. */
export class NoAnswer extends Error {
  constructor(
    message: string,
    readonly reason: "broken" | "slow" | "too large",
    readonly sent: boolean,
  ) {
    super(message);
  }
}

export type Http = {
  send(url: string, request: HttpRequest, signal?: AbortSignal): Promise<HttpResponse>;
  close(): void;
};

export function createHttp(certificates: SecureContextOptions | undefined, timeoutMs: number): Http {
  const protocol = certificates ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, maxSockets: 16, ...certificates });

  function send(url: string, request: HttpRequest, signal?: AbortSignal): Promise<HttpResponse> {
    const { method, path, headers, body, maxBytes = MAX_RESPONSE_BYTES } = request;
    const { promise, resolve, reject } = Promise.withResolvers<HttpResponse>();
    const outgoing = protocol.request(url + path, {
      method,
      agent,
      signal,
      headers: { "Content-Type": "application/json; charset=utf-8", ...headers },
    });
    let isConnected = false;
    function fail(message: string, reason: NoAnswer["reason"] = "broken"): void {
      reject(new NoAnswer(message, reason, isConnected));
      outgoing.destroy();
    }
    const timers = [setTimeout(fail, timeoutMs, `no answer within ${timeoutMs} ms`, "slow")];

    outgoing.on("socket", (socket) => {
      isConnected = outgoing.reusedSocket || !socket.connecting;
      if (isConnected) return;
      socket.once(certificates ? "secureConnect" : "connect", () => {
        isConnected = true;
      });
      timers.push(setTimeout(() => isConnected || fail("the connection timed out"), CONNECT_TIMEOUT_MS));
    });
    outgoing.on("error", (error: NodeJS.ErrnoException) => fail(error.message || String(error.code)));
    outgoing.on("response", (incoming) => {
      readBounded(incoming.iterator({ destroyOnReturn: false }), maxBytes).then(
        (bytes) =>
          bytes
            ? resolve({ status: incoming.statusCode ?? 0, text: bytes.toString() })
            : fail("the answer is too large", "too large"),
        (error) => fail(error.message),
      );
    });
    outgoing.end(body);
    return promise.finally(() => timers.forEach(clearTimeout));
  }

  return { send, close: () => agent.destroy() };
}
