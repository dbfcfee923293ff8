import type { Log } from "../core/log.ts";
import type { Reply } from "../core/tool.ts";
import { cutText } from "../core/truncate.ts";
import type { Catalogue } from "./catalogue/catalogue.ts";
import type { Entry } from "./catalogue/record.ts";
import { type Server, warnOf } from "./catalogue/server.ts";
import { createRanker, type Hit, type Query, type Ranker } from "./ranking/ranker.ts";

const RETRY_MS = 60_000;
const RETRY_PATIENCE_MS = 2_000;
const STORE_PATIENCE_MS = 25;
const MAX_NAMED_SERVERS = 10;

export type Found = { hits: Hit[]; notes: Reply };
export type Search = (query: Omit<Query, "vector" | "nearest">) => Promise<Found>;

export function createSearch(catalogue: Catalogue, log: Log): { search: Search; rank: Search } {
  const { embedding, store } = catalogue;
  let built: { entries: Entry[]; ranker: Ranker } | undefined;
  let retryAt = 0;

  /** Servers that have never answered are not started at launch, but a search gives them another chance. */
  function retryUnknown(): void {
    if (Date.now() < retryAt) return;
    const isDue = (server: Server): boolean =>
      !server.record.listing && !server.isIndexing && (retryAt > 0 || !server.fault);
    const unknown = catalogue.servers().filter(isDue);
    const work = Promise.all(unknown.map(async (server) => warnOf(await server.index(true), log)));
    if (retryAt === 0 && unknown.length > 0) catalogue.track(work, RETRY_PATIENCE_MS);
    retryAt = Date.now() + RETRY_MS;
  }

  /** The same can be worked out here, so a Redis that is down or slow costs a search little. */
  async function nearestInStore(model: string, vector: Float32Array): Promise<Set<string> | undefined> {
    if (!store.nearest) return undefined;
    const late = Bun.sleep(STORE_PATIENCE_MS).then(() => undefined);
    return Promise.race([store.nearest(model, vector).catch(() => undefined), late]);
  }

  async function meaningOf(text: string): Promise<Pick<Query, "vector" | "nearest"> & { missing?: string }> {
    if ("missing" in embedding) return embedding;
    try {
      const vector = (await embedding.embed([text.toWellFormed()], "query"))[0] as Float32Array;
      const entries = catalogue.entries();
      if (entries.some((entry) => entry.vector && entry.vector.length !== vector.length)) {
        return { missing: "the embedding model has changed. Run mcp-redis index --rebuild" };
      }
      const nearest = await nearestInStore(embedding.id, vector);
      // The set may have been flushed, or be full of tools that this gateway does not offer.
      const isEnough =
        nearest && entries.filter((entry) => nearest.has(entry.key)).length >= Math.min(entries.length, 150);
      return { vector, nearest: isEnough ? nearest : undefined };
    } catch (error) {
      return { missing: log.redact((error as Error).message) };
    }
  }

  const rank: Search = async (query) => {
    const { missing, ...meaning } = await meaningOf(query.text);
    const entries = catalogue.entries();
    if (built?.entries !== entries) built = { entries, ranker: createRanker(entries) };
    const servers = catalogue.servers();
    const pending = servers.filter((server) => server.isIndexing && !server.fault).map(({ spec }) => spec.name);
    const failed = servers.filter((server) => !server.record.listing && server.fault);
    const notes = {
      ranking: missing ? `By words only, because ${missing}.` : undefined,
      still_indexing: pending.length > 0 ? pending.slice(0, MAX_NAMED_SERVERS) : undefined,
      unavailable:
        failed.length > 0
          ? failed
              .slice(0, MAX_NAMED_SERVERS)
              .map(({ spec, fault = "" }) => ({ server: spec.name, error: cutText(fault, 200) }))
          : undefined,
    };
    return { hits: built.ranker({ ...query, ...meaning }), notes };
  };

  return {
    rank,
    async search(query) {
      await catalogue.settle();
      retryUnknown();
      await catalogue.settle();
      return rank(query);
    },
  };
}
