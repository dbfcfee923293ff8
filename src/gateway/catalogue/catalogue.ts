import pLimit from "p-limit";
import { nearest, type Settings } from "../../config/table.ts";
import { invalid, refused } from "../../core/failure.ts";
import { createPolicy, type Policy } from "../policy.ts";
import type { ServerSpec } from "../servers/entry.ts";
import { type IndexedTool, keyOf, NOTHING } from "./record.ts";
import { type CatalogueServer, createServer, type Shared } from "./server.ts";

const MAX_STARTING = 8;

type Parts = Pick<Shared, "createLink" | "store" | "embedding" | "log" | "progress">;

/** Every server that the lists admit, and every tool that may be found. */
export type Catalogue = Pick<Parts, "store" | "embedding"> & {
  policy(): Policy;
  servers(): CatalogueServer[];
  /** Throws unless this server may be asked for this tool, prompt or resource. */
  serverFor(server: string, name: string): CatalogueServer;
  /** The same array until something changes. */
  entries(): IndexedTool[];
  /** Patterns of the deny list that may be misspelt. */
  unmatchedDenials(): string[];
  setServers(specs: ServerSpec[]): void;
  /** Reads the records that have changed in the store. */
  restore(): Promise<void>;
  track(work: Promise<unknown>, patienceMs: number): void;
  /** Waits for indexing that is under way, up to a time limit. */
  settle(): Promise<unknown>;
  /** Gives the function that ends the subscription. */
  subscribe(listener: () => void): () => void;
  close(): Promise<void>;
};

export function createCatalogue(settings: Settings, parts: Parts): Catalogue {
  const { store, embedding } = parts;
  const listeners = new Set<() => void>();
  const awaited = new Set<Promise<unknown>>();
  let servers = new Map<string, CatalogueServer>();
  let policy = createPolicy(settings, []);
  let entries: IndexedTool[] | undefined;
  let firstRestore: Promise<void> | undefined;

  function track(work: Promise<unknown>, patienceMs: number): void {
    const waiting = Promise.race([work, Bun.sleep(patienceMs)]).finally(() => awaited.delete(waiting));
    awaited.add(waiting);
  }

  const shared: Shared = {
    ...parts,
    createLink(spec, listener) {
      const link = parts.createLink(spec, listener);
      // A call that comes before the index is read would otherwise have its server's tools embedded again.
      return { ...link, open: () => firstRestore?.then(link.open, link.open) ?? link.open() };
    },
    starting: pLimit(MAX_STARTING),
    modelling: pLimit(1),
    borrow: (model, key) =>
      servers
        .values()
        .find(({ record }) => record.model === model && record.vectors.has(key))
        ?.record.vectors.get(key),
    track: (work) => track(work, 2_000),
    onChange() {
      entries = undefined;
      for (const listener of listeners) listener();
    },
  };

  async function restore(): Promise<void> {
    const all = [...servers.values()];
    const stamps = await store.stamps(all.map(({ spec }) => spec.name));
    for (const [at, server] of all.entries()) await server.restore(stamps[at]);
  }

  function entriesOf({ spec: { name: server }, record }: CatalogueServer): IndexedTool[] {
    const vectors = "id" in embedding && record.model === embedding.id ? record.vectors : undefined;
    return (record.listing?.tools ?? [])
      .filter((tool) => policy.allows(server, tool.name))
      .map((tool) => {
        const key = keyOf(tool);
        return { server, tool, key, readOnly: policy.isReadOnly(server, tool), vector: vectors?.get(key) };
      });
  }

  return {
    store,
    embedding,
    track,
    policy: () => policy,
    servers: () => [...servers.values()],
    serverFor(name, item) {
      const server = servers.get(name);
      if (server && policy.allows(name, item)) return server;
      if (server || !policy.admits(name) || servers.size === 0) {
        throw refused("The operator does not allow that.", "Call search_tools to see what is allowed.");
      }
      throw invalid(
        `Unknown server. Did you mean ${nearest(name, [...servers.keys()])}?`,
        "Take server and tool from search_tools.",
      );
    },
    entries() {
      entries ??= [...servers.values()].flatMap(entriesOf);
      return entries;
    },
    unmatchedDenials() {
      const names = [...servers.values()].flatMap(({ spec, record: { listing = NOTHING } }) =>
        [...listing.tools, ...listing.prompts].map(({ name }): [string, string] => [spec.name, name]),
      );
      return policy.unmatchedDenials(names);
    },
    setServers(specs) {
      policy = createPolicy(settings, specs);
      const last = servers;
      servers = new Map();
      for (const spec of specs.filter(({ name, skipped }) => !skipped && policy.admits(name))) {
        const known = last.get(spec.name);
        servers.set(spec.name, known && Bun.deepEquals(known.spec, spec) ? known : createServer(spec, shared));
      }
      const gone = [...last.values()].filter((server) => servers.get(server.spec.name) !== server);
      for (const { upstream } of gone) void upstream.close();
      if (gone.length > 0 || servers.size !== last.size) shared.onChange();
    },
    restore() {
      const restoring = restore();
      firstRestore ??= restoring;
      return restoring;
    },
    settle: () => Promise.all(awaited),
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    async close() {
      shared.starting.clearQueue();
      await Promise.allSettled([...servers.values()].map(({ upstream }) => upstream.close()));
      store.close();
    },
  };
}
