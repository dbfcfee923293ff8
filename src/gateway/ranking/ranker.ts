import { isRecord } from "../../core/arguments.ts";
import type { Entry } from "../catalogue/record.ts";
import { createBm25, type Field } from "./bm25.ts";
import { createMeaning } from "./meaning.ts";
import { termsOf } from "./words.ts";

/** One point of BM25 on the scale of nearness: beside a model, and without one. */
const WORD_WEIGHT = 0.03;
const WORDS_ONLY_WEIGHT = 0.1;
const NAMED_SERVER_FACTOR = 1.15;
/** For a query that is exactly a tool's name, or its server and name. */
const EXACT_NAME_BONUS = 10;
const TWIN_LIKENESS = 0.92;
const MAX_CANDIDATES = 2_000;
const MAX_FIELD_CHARS = 4_000;
const GENERIC_SERVER_TERMS = termsOf("mcp server");

export type Query = {
  text: string;
  vector?: Float32Array;
  /** The keys of the nearest tools, where Redis has found them already. */
  nearest?: Set<string>;
  limit: number;
  minScore: number;
  readOnly: boolean;
};
export type Hit = { entry: Entry; score: number; alternatives: Entry[] };
export type Ranker = (query: Query) => Hit[];

function parametersOf({ tool }: Entry): [string, unknown][] {
  return isRecord(tool.inputSchema.properties) ? Object.entries(tool.inputSchema.properties) : [];
}

function fieldsOf(entry: Entry): Field[] {
  const parameters = parametersOf(entry).map(
    ([name, schema]) => `${name} ${(isRecord(schema) && schema.description) || ""}`,
  );
  return [
    [entry.tool.name, 2],
    [entry.server, 1],
    [`${entry.tool.title ?? ""} ${entry.tool.description}`.slice(0, MAX_FIELD_CHARS), 1],
    [parameters.join(" ").slice(0, MAX_FIELD_CHARS), 0.3],
  ];
}

export function createRanker(entries: Entry[]): Ranker {
  const bm25 = createBm25(entries, fieldsOf);
  const meaning = createMeaning(entries.map((entry) => entry.vector));
  const servers = [...new Set(entries.map((entry) => entry.server))].map((name) => ({
    name,
    terms: termsOf(name.toLowerCase()).filter((term) => !GENERIC_SERVER_TERMS.includes(term)),
  }));
  const names = entries.map(({ tool }) => tool.name.toLowerCase());
  const signatures = entries.map(
    (entry) =>
      `${entry.readOnly} ${parametersOf(entry)
        .map(([name]) => name)
        .sort()}`,
  );
  const at = (index: number): Entry => entries[index] as Entry;

  /** The same job on another server, with the same arguments, so that one schema serves for both. */
  function areTwins(a: number, b: number): boolean {
    if (at(a).server === at(b).server || signatures[a] !== signatures[b]) return false;
    const isSameText = names[a] === names[b] && at(a).tool.description === at(b).tool.description;
    return isSameText || meaning.likeness(a, b) >= TWIN_LIKENESS;
  }

  function scoreAll({ text, vector, nearest, readOnly }: Query): Float32Array {
    const terms = termsOf(text);
    const isNamed = (server: (typeof servers)[number]): boolean =>
      server.terms.length > 0 && server.terms.every((term) => terms.includes(term));
    const named = new Set(servers.filter(isNamed).map((server) => server.name));
    const exact = text.trim().toLowerCase();
    const nearness = vector && meaning.nearness(vector);
    return bm25(terms).map((words, index) => {
      const entry = at(index);
      if (readOnly && !entry.readOnly) return 0;
      let score = words * (nearness ? WORD_WEIGHT : WORDS_ONLY_WEIGHT);
      if (nearness && (!nearest || words > 0 || nearest.has(entry.key))) score += Math.max(0, nearness(index));
      if (named.has(entry.server)) score *= NAMED_SERVER_FACTOR;
      const name = names[index] as string;
      const isExact = exact.endsWith(name) && (exact === name || exact === `${entry.server.toLowerCase()}/${name}`);
      return isExact ? score + EXACT_NAME_BONUS : score;
    });
  }

  return (query) => {
    const scores = scoreAll(query);
    const least = scores.toSorted().at(-MAX_CANDIDATES) ?? 0;
    const candidates: number[] = [];
    scores.forEach((score, index) => void (score > 0 && score >= least && candidates.push(index)));
    candidates.sort((a, b) => (scores[b] as number) - (scores[a] as number));

    const hits = new Map<number, Hit>();
    let misses = 0;
    for (const index of candidates) {
      // Squeezed into 0 to 1, where a fair match passes 0.3.
      const score = 1 - Math.exp(-1.5 * (scores[index] as number));
      const twin = hits.keys().find((shown) => areTwins(shown, index));
      if (twin !== undefined) hits.get(twin)?.alternatives.push(at(index));
      else if (hits.size < query.limit && score >= query.minScore)
        hits.set(index, { entry: at(index), score, alternatives: [] });
      // Twins score nearly alike, so the last hit's stand close behind it.
      else if (++misses > 50) break;
    }
    return [...hits.values()];
  };
}
