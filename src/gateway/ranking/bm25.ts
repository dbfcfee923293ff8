import { sumOf } from "../../core/totals.ts";
import { termsOf } from "./words.ts";

const K1 = 1.2;
const B = 0.75;

export type Field = [text: string, weight: number];

/** Indexes documents made of weighted fields. The result gives each document's score for a query's terms. */
export function createBm25<T>(documents: T[], fieldsOf: (document: T) => Field[]): (terms: string[]) => Float32Array {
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
        else if (list.at(-2) === index) list[list.length - 1] = (list.at(-1) as number) + weight;
        else list.push(index, weight);
      }
    }
    return length;
  });
  const meanLength = sumOf(lengths, Number) / documents.length;

  return (terms) => {
    const scores = new Float32Array(documents.length);
    for (const term of new Set(terms)) {
      const list = postings.get(term) ?? [];
      const holders = list.length / 2;
      const rarity = Math.log(1 + (documents.length - holders + 0.5) / (holders + 0.5));
      for (let at = 0; at < list.length; at += 2) {
        const index = list[at] as number;
        const count = list[at + 1] as number;
        const damping = K1 * (1 - B + (B * (lengths[index] as number)) / meanLength);
        scores[index] = (scores[index] as number) + (rarity * count * (K1 + 1)) / (count + damping);
      }
    }
    return scores;
  };
}
