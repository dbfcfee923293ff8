import { asFailure } from "../core/failure.ts";
import type { Log } from "../core/log.ts";
import type { Reply } from "../core/tool.ts";
import { cutText } from "../core/truncate.ts";
import type { Catalogue } from "./catalogue/catalogue.ts";
import type { IndexedTool } from "./catalogue/record.ts";
import { type CatalogueServer, warnOf } from "./catalogue/server.ts";
import { createRanker, type Hit, type Ranker, type ToolQuery } from "./ranking/ranker.ts";
import type { Phrase } from "./ranking/scores.ts";
import { splitQuery } from "./ranking/steps.ts";

const RETRY_MS = 60_000;
const RETRY_PATIENCE_MS = 2_000;
const STORE_PATIENCE_MS = 25;
const MAX_NAMED_SERVERS = 10;
const LATIN_WORD = /\p{sc=Latin}{2}/u;
/** If fewer of a query's words occur in any tool, it may be in another language. */
const FOREIGN_SHARE = 0.34;
const LANGUAGE_HINT =
  "Few of these words occur in any tool. If no tool fits, search again in other words, and in the tools' language, " +
  "which is usually English.";

export type SearchResult = {
  hits: Hit[];
  notes: Reply;
  /** What the hits' servers say about using them, in the order of the hits. */
  instructions?: [server: string, text: string][];
};
export type ToolSearch = (query: Omit<ToolQuery, "vector" | "nearest" | "steps">) => Promise<SearchResult>;

/** In read-only mode, a server that marks no tool would otherwise vanish without a word. */
function unmarkedServers(entries: IndexedTool[]): string | undefined {
  const names = new Set(entries.map((entry) => entry.server));
  for (const entry of entries) if (entry.readOnly) names.delete(entry.server);
  if (names.size === 0) return undefined;
  return (
    `Read-only mode hides every tool of ${[...names].slice(0, MAX_NAMED_SERVERS).join(", ")}, because none is marked ` +
    "read-only. The operator can name those that only read with --read-only-tools."
  );
}

export function createSearch(catalogue: Catalogue, log: Log): { search: ToolSearch; rank: ToolSearch } {
  const { embedding, store } = catalogue;
  let built: { entries: IndexedTool[]; ranker: Ranker } | undefined;
  let retryAt = 0;

  /** Servers that have never answered are not started at launch, but a search gives them another chance. */
  function retryUnknown(): void {
    if (Date.now() < retryAt) return;
    const isDue = (server: CatalogueServer): boolean =>
      !server.record.listing && !server.isIndexing && (retryAt > 0 || !server.fault);
    const unknown = catalogue.servers().filter(isDue);
    const work = Promise.all(unknown.map(async (server) => warnOf(await server.index(true), log)));
    if (retryAt === 0 && unknown.length > 0) catalogue.track(work, RETRY_PATIENCE_MS);
    retryAt = Date.now() + RETRY_MS;
  }

  /** The nearest tools can also be computed here, so a search waits only briefly for Redis. */
  async function nearestInStore(model: string, vector: Float32Array): Promise<Set<string> | undefined> {
    if (!store.nearest) return undefined;
    const late = Bun.sleep(STORE_PATIENCE_MS).then(() => undefined);
    return Promise.race([store.nearest(model, vector).catch(() => undefined), late]);
  }

  async function withVectors(texts: string[]): Promise<{ phrases: Phrase[]; missing?: string }> {
    const byWords = texts.map((text) => ({ text }));
    if ("missing" in embedding) return { phrases: byWords, missing: embedding.missing };
    // To an English model all text in another script looks alike, and like tools with odd names.
    if (embedding.isEnglishOnly && !LATIN_WORD.test(texts.join(" "))) return { phrases: byWords };
    try {
      const vectors = await embedding.embed(texts, "query");
      const entries = catalogue.entries();
      if (entries.some((entry) => entry.vector && entry.vector.length !== vectors[0]?.length)) {
        return { phrases: byWords, missing: "the embedding model has changed. Run mcp-redis index --rebuild" };
      }
      const nearest = vectors[0] && vectors.length === 1 ? await nearestInStore(embedding.id, vectors[0]) : undefined;
      // The set may have been flushed, or be full of tools that this gateway does not offer.
      const isEnough =
        nearest && entries.filter((entry) => nearest.has(entry.key)).length >= Math.min(entries.length, 150);
      return {
        phrases: texts.map((text, at) => ({ text, vector: vectors[at], nearest: isEnough ? nearest : undefined })),
      };
    } catch (error) {
      return { phrases: byWords, missing: log.redact(asFailure(error).message) };
    }
  }

  const rank: ToolSearch = async (query) => {
    const { whole, steps } = splitQuery(query.text);
    const { phrases, missing } = await withVectors([whole, ...steps]);
    const entries = catalogue.entries();
    if (built?.entries !== entries) built = { entries, ranker: createRanker(entries) };
    const servers = catalogue.servers();
    const pending = servers.filter((server) => server.isIndexing && !server.fault).map(({ spec }) => spec.name);
    const failed = servers.filter((server) => !server.record.listing && server.fault);
    const notes = {
      ranking: missing ? `By words only, because ${missing}.` : undefined,
      hidden: query.readOnly ? unmarkedServers(entries) : undefined,
      still_indexing: pending.length > 0 ? pending.slice(0, MAX_NAMED_SERVERS) : undefined,
      unavailable:
        failed.length > 0
          ? failed
              .slice(0, MAX_NAMED_SERVERS)
              .map(({ spec, fault = "" }) => ({ server: spec.name, error: cutText(fault, 200) }))
          : undefined,
    };
    const hits = built.ranker.rank({ ...query, ...phrases[0], steps: phrases.slice(1) });
    const listings = new Map(servers.map(({ spec, record }) => [spec.name, record.listing]));
    const instructions = hits.flatMap(({ entry: { server } }): [string, string][] => {
      const text = listings.get(server)?.instructions;
      return text ? [[server, text]] : [];
    });
    const isForeign = entries.length > 0 && built.ranker.knownShare(whole) < FOREIGN_SHARE;
    return { hits, instructions, notes: isForeign ? { ...notes, hint: LANGUAGE_HINT } : notes };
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
