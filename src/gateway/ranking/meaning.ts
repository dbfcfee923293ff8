import { addScaled, dot } from "../embedding/vectors.ts";

/** With few tools their mean says more about them than about tools in general, so it counts for less. */
const PRIOR_TOOLS = 10;

export type Meaning = {
  /** How near a query is to the tool at each index: about 0 for an unrelated one. */
  nearness(query: Float32Array): (index: number) => number;
  likeness(a: number, b: number): number;
};

/**
 * Compares vectors after taking away what all tools have in common. That sharpens the ranking, and puts models whose
 * cosines all lie near 0.8 on the same scale as those that use the whole range.
 */
export function createMeaning(vectors: (Float32Array | undefined)[]): Meaning {
  const present = vectors.filter((vector) => vector !== undefined);
  const mean = new Float32Array(present[0]?.length ?? 0);
  for (const vector of present) addScaled(mean, vector, 1 / (present.length + PRIOR_TOOLS));
  const meanSquare = dot(mean, mean);
  const spreads = vectors.map((vector) => (vector ? Math.sqrt(1 - 2 * dot(vector, mean) + meanSquare) : 0));
  const usualSpread = Math.sqrt(1 - meanSquare);

  return {
    nearness(query) {
      const common = dot(query, mean);
      return (index) => {
        const vector = vectors[index];
        return vector ? (dot(query, vector) - common) / (spreads[index] ?? 1) / usualSpread : 0;
      };
    },
    likeness(a, b) {
      const [first, second] = [vectors[a], vectors[b]];
      if (!first || !second) return 0;
      const centred = dot(first, second) - dot(first, mean) - dot(second, mean) + meanSquare;
      return centred / (spreads[a] ?? 1) / (spreads[b] ?? 1);
    },
  };
}
