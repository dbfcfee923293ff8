import { sumOf } from "../../core/totals.ts";
import { termsOf } from "./search-terms.ts";

const K1 = 1.2;
const B = 0.75;

export type WeightedText = [text: string, weight: number];

type Bm25 = {
  /** Each document's score for a query's terms. */
  score(terms: string[]): Float32Array;
  knows(term: string): boolean;
};

/** Indexes documents made of weighted fields. */
export function createBm25<T>(documents: T[], fieldsOf: (document: T) => WeightedText[]): Bm25 {
  /** For each term: document, count, document, count... */
  const postings = new Map<string, number[]>();
  const lengths = documents.map((document, index) => {
    // The collector does not keep up with this loop by itself, and 10,000 tools leave 80 MB of words behind.
    if (index % 1_000 === 999) Bun.gc(true);
    let length = 0;
    for (const [text, weight] of fieldsOf(document)) {
      for (const term of termsOf(text)) {
        length += weight;
        const list = postings.get(term);
        if (!list) postings.set(term, [index, weight]);
        else if (list.at(-2) === index) list[list.length - 1] = (list.at(-1) ?? 0) + weight;
        else list.push(index, weight);
      }
    }
    return length;
  });
  const meanLength = sumOf(lengths, Number) / documents.length;

  function score(terms: string[]): Float32Array {
    const scores = new Float32Array(documents.length);
    for (const term of new Set(terms)) {
      const list = postings.get(term) ?? [];
      const holders = list.length / 2;
      const rarity = Math.log(1 + (documents.length - holders + 0.5) / (holders + 0.5));
      for (let at = 0; at < list.length; at += 2) {
        const index = list[at] ?? 0;
        const count = list[at + 1] ?? 0;
        const damping = K1 * (1 - B + (B * (lengths[index] ?? 0)) / meanLength);
        scores[index] = (scores[index] ?? 0) + (rarity * count * (K1 + 1)) / (count + damping);
      }
    }
    return scores;
  }

  return { score, knows: (term) => postings.has(term) };
}
