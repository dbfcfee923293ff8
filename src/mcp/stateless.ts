// Protocol 2026-07-28, which the SDK does not know. Its requests go to the same handlers as all others.
import type { ServerCapabilities } from "@modelcontextprotocol/sdk/types.js";
import { isRecord } from "../core/arguments.ts";
import type { Reply } from "../core/tool.ts";
import { ProtocolError, SERVER_INFO_KEY, STATELESS_VERSION, SUBSCRIPTION_KEY } from "./protocol.ts";

const UNSUPPORTED_VERSION = -32_022;
const LISTS = ["tools", "prompts", "resources"] as const;
/** These results must say how long they may be cached. A restart can change every one of them. */
const CACHEABLE = /^server\/discover$|\/list$|^resources\/read$/;
const NOT_CACHED = { ttlMs: 0, cacheScope: "private" };

type ServerOffer = { serverInfo: object; capabilities: ServerCapabilities; instructions: string };
type StatelessRequest = { id: string | number; method: string; params?: Reply };

type Stateless = {
  /** `handle` answers the methods that the older versions have too. */
  answer(
    request: StatelessRequest,
    version: unknown,
    signal: AbortSignal,
    handle: () => Promise<object>,
  ): Promise<Reply>;
  /** Tells each subscription that has asked for this notification. */
  notify(method: string): void;
};

export function createStateless(offer: ServerOffer, send: (method: string, params: Reply) => void): Stateless {
  const { serverInfo, capabilities, instructions } = offer;
  const subscriptions = new Map<StatelessRequest["id"], string[]>();

  /** Stays open until the client cancels it. */
  function listen({ id, params }: StatelessRequest, signal: AbortSignal): Promise<object> {
    const wanted = isRecord(params?.notifications) ? params.notifications : {};
    const agreed = LISTS.filter((list) => wanted[`${list}ListChanged`] === true && capabilities[list]?.listChanged);
    const notifications = Object.fromEntries(agreed.map((list) => [`${list}ListChanged`, true]));
    const ended = Promise.withResolvers<object>();
    if (signal.aborted) return Promise.resolve({});
    send("notifications/subscriptions/acknowledged", { _meta: { [SUBSCRIPTION_KEY]: id }, notifications });
    subscriptions.set(
      id,
      agreed.map((list) => `notifications/${list}/list_changed`),
    );
    signal.addEventListener("abort", () => {
      subscriptions.delete(id);
      ended.resolve({});
    });
    return ended.promise;
  }

  return {
    async answer(request, version, signal, handle) {
      const supported = [STATELESS_VERSION];
      if (version !== STATELESS_VERSION) {
        throw new ProtocolError(UNSUPPORTED_VERSION, "Unsupported protocol version", { supported, requested: version });
      }
      const { method } = request;
      const result =
        method === "server/discover"
          ? { supportedVersions: supported, capabilities, instructions }
          : await (method === "subscriptions/listen" ? listen(request, signal) : handle());
      const meta = "_meta" in result && isRecord(result._meta) ? result._meta : undefined;
      const _meta = { ...meta, [SERVER_INFO_KEY]: serverInfo };
      return { ...result, ...(CACHEABLE.test(method) && NOT_CACHED), resultType: "complete", _meta };
    },
    notify(method) {
      for (const [id, methods] of subscriptions) {
        if (methods.includes(method)) send(method, { _meta: { [SUBSCRIPTION_KEY]: id } });
      }
    },
  };
}
