import type { Embedder } from "../embedding/embedder.ts";
import { addScaled, unit } from "../embedding/vectors.ts";
import { splitIdentifiers } from "../ranking/search-terms.ts";
import type { ListedTool } from "./record.ts";

const BATCH = 16;
const MAX_TEXT_CHARS = 1_000;
/** A shorter first paragraph is only a heading. */
const MIN_SUMMARY_CHARS = 15;
/** Beside a long description, a name would hardly affect the vector. So it is embedded alone, and given this weight. */
const NAME_WEIGHT = 0.7;

/** The first paragraph says what a tool is for. What follows is mostly about its arguments. */
function summaryOf(description: string): string {
  const text = description.trim().slice(0, MAX_TEXT_CHARS);
  const end = text.slice(MIN_SUMMARY_CHARS).search(/\n\s*\n|Args:/);
  return end === -1 ? text : text.slice(0, MIN_SUMMARY_CHARS + end);
}

/** Adds the vectors of `tools` to `into`, under the same keys. What is done stays done if the model fails. */
export async function embedTools(
  embedder: Embedder,
  tools: [key: string, tool: ListedTool][],
  into: Map<string, Float32Array>,
  progress: (done: number, total: number) => void,
): Promise<void> {
  for (let start = 0; start < tools.length; start += BATCH) {
    const batch = tools.slice(start, start + BATCH);
    const texts = batch.flatMap(([, { name, description }]) => {
      const words = splitIdentifiers(name).trim() || name;
      return [words, summaryOf(description) || words].map((text) => text.slice(0, MAX_TEXT_CHARS).toWellFormed());
    });
    const vectors = await embedder.embed(texts, "passage");
    batch.forEach(([key], at) => {
      const [name, description] = vectors.slice(2 * at);
      if (name && description) into.set(key, unit(addScaled(description, name, NAME_WEIGHT)));
    });
    progress(start + batch.length, tools.length);
  }
}
