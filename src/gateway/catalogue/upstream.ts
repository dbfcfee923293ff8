import { asFailure, Failure } from "../../core/failure.ts";
import type { Log } from "../../core/log.ts";
import { mapStrings } from "../../core/map-strings.ts";
import { createRedactor } from "../../core/redact.ts";
import type { ServerSpec } from "../servers/entry.ts";
import { KINDS, type ListKind, listKind, type Peer } from "./listing.ts";
import type { ListedTool, Listing } from "./record.ts";

/** Between `list_changed` and the listing, so that a burst of them costs one. */
const SETTLE_MS = 200;

type PeerLink = {
  open(): Promise<Peer>;
  close(): Promise<void>;
  /** How long a call waits, where the start itself may take longer. */
  patienceMs?: number;
};
type Listener = { redact(text: string): string; onListChanged(capability: string): void };
export type CreateLink = (spec: ServerSpec, listener: Listener) => PeerLink;

export type Upstream = {
  /** For a call: the connection, which stays open, and the tools that it has listed itself. Guards trust only those. */
  use(): Promise<{ peer: Peer; tools: ListedTool[] }>;
  /** For the index. A connection that no call has used is closed again. */
  list(): Promise<void>;
  isInUse(): boolean;
  isStarting(): boolean;
  close(): Promise<void>;
};

/** Keeps one server's lists up to date with its connection, and hands each new one to `onListed`. */
export function createUpstream(
  spec: ServerSpec,
  createLink: CreateLink,
  log: Log,
  onListed: (lists: Partial<Listing>) => void,
): Upstream {
  const own = createRedactor();
  spec.secrets.forEach(own.hide);
  const secretForms = spec.secrets.flatMap((secret) => [secret, encodeURIComponent(secret.toWellFormed())]);
  /** The lists that still hold, and the connection that each came from. */
  const current = new Map<ListKind, { peer: Peer; items: Promise<unknown[]> }>();
  const warn = (error: unknown): void => void (isClosed || log.warn(`${spec.name}: ${asFailure(error).message}`));
  let timer: Timer | undefined;
  let isInUse = false;
  let isClosed = false;
  let openings = 0;

  const link = createLink(spec, {
    redact: (text) => log.redact(own.redact(text)),
    onListChanged(capability) {
      for (const kind of KINDS) if (kind.startsWith(capability.slice(0, -1))) current.delete(kind);
      timer ??= setTimeout(() => {
        timer = undefined;
        if (isInUse) open().then(listAll).catch(warn);
      }, SETTLE_MS);
    },
  });

  async function open(): Promise<Peer> {
    if (isClosed) throw new Failure("unavailable", `Server ${spec.name} has been closed.`, "Try again.");
    openings++;
    return link.open().finally(() => openings--);
  }

  /** A call gives up on a slow start, but the start goes on. */
  function openForCall(): Promise<Peer> {
    if (link.patienceMs === undefined) return open();
    const { promise: late, reject } = Promise.withResolvers<never>();
    const message = `Server ${spec.name} is still starting, and may be installing packages. Nothing was sent.`;
    const timeout = setTimeout(
      () => reject(new Failure("unavailable", message, "Try again in a minute.")),
      link.patienceMs,
    );
    return Promise.race([open(), late]).finally(() => clearTimeout(timeout));
  }

  /** A server may quote its own credentials, in a resource's URI for one. */
  function withoutSecrets<T>(items: T): T {
    if (secretForms.length === 0) return items;
    return mapStrings(items, (text) => (secretForms.some((secret) => text.includes(secret)) ? own.redact(text) : text));
  }

  function itemsOf(peer: Peer, kind: ListKind): Promise<unknown[]> {
    const known = current.get(kind);
    if (known?.peer === peer) return known.items;
    const items: Promise<unknown[]> = listKind(peer, kind).then(
      (listed) => {
        // A later listing that has overtaken this one stands.
        if ((current.get(kind)?.items ?? items) === items)
          onListed(withoutSecrets({ [kind]: listed, ...(peer.instructions && { instructions: peer.instructions }) }));
        return listed;
      },
      (error) => {
        if (kind === "tools") {
          current.delete(kind);
          throw error;
        }
        // A fault in prompts or resources does not cost a server its tools.
        warn(error);
        return [];
      },
    );
    current.set(kind, { peer, items });
    return items;
  }

  function listAll(peer: Peer): Promise<unknown> {
    return Promise.all(KINDS.map((kind) => itemsOf(peer, kind)));
  }

  // Many servers add tools just after the handshake, while the first listing runs. So both of these ask twice,
  // which costs nothing unless that has happened.
  return {
    async use() {
      isInUse = true;
      const peer = await openForCall();
      await itemsOf(peer, "tools");
      // A call does not wait for a long list of resources.
      listAll(peer).catch(warn);
      return { peer, tools: (await itemsOf(peer, "tools")) as ListedTool[] };
    },
    async list() {
      try {
        const peer = await open();
        current.clear();
        await listAll(peer);
        await listAll(peer);
      } finally {
        if (!isInUse) {
          current.clear();
          await link.close();
        }
      }
    },
    isInUse: () => isInUse,
    isStarting: () => openings > 0,
    close() {
      isClosed = true;
      clearTimeout(timer);
      return link.close();
    },
  };
}
