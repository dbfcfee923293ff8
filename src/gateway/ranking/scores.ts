import { isRecord } from "../../core/arguments.ts";
import type { IndexedTool } from "../catalogue/record.ts";
import { addScaled } from "../embedding/vectors.ts";
import { createBm25, type WeightedText } from "./bm25.ts";
import type { Meaning } from "./meaning.ts";
import { synonymsOf, termsOf } from "./search-terms.ts";

/** Chosen by the cross-validation of test/bench/ranking.ts. Nearness of meaning has the weight 1. */
export const WEIGHTS = {
  /** One point of BM25. */
  words: 0.02,
  /** A synonym, against the query's own word. */
  synonyms: 0.7,
  /** The share of a tool's best step in its score. The rest is the whole query's. */
  step: 0.5,
  /** What a tool loses for each better one that serves the same step, so that every step gets its turn. */
  repeat: 0.1,
};
export type Weights = typeof WEIGHTS;

/** Without a model, this puts the scores on the same scale. */
const WORDS_ONLY_FACTOR = 5;
const MAX_FIELD_CHARS = 4_000;

/** A query, or one of its steps. */
export type Phrase = {
  text: string;
  vector?: Float32Array;
  /** The keys of the nearest tools, where Redis has found them already. */
  nearest?: Set<string>;
};

type Scorer = {
  /** How well each tool fits a phrase. */
  score(phrase: Phrase, weights: Weights): Float32Array;
  /** Whether any tool has this term. */
  knows(term: string): boolean;
};

export function parametersOf({ tool }: IndexedTool): [string, unknown][] {
  return isRecord(tool.inputSchema.properties) ? Object.entries(tool.inputSchema.properties) : [];
}

function fieldsOf(entry: IndexedTool): WeightedText[] {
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

export function createScorer(entries: IndexedTool[], meaning: Meaning): Scorer {
  const bm25 = createBm25(entries, fieldsOf);

  return {
    knows: bm25.knows,
    score({ text, vector, nearest }, weights) {
      const terms = termsOf(text);
      const synonyms = synonymsOf(terms);
      const nearness = vector && meaning.nearness(vector);
      return addScaled(bm25.score(terms), bm25.score(synonyms), weights.synonyms).map((points, index) => {
        const byWords = points * weights.words;
        if (!nearness) return byWords * WORDS_ONLY_FACTOR;
        const isFar = nearest && points === 0 && !nearest.has(entries[index]?.key ?? "");
        return isFar ? 0 : byWords + Math.max(0, nearness(index));
      });
    },
  };
}
