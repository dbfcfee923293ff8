// Chooses the weights of the tool search by cross-validation: bun test/bench/ranking.ts SETS MODEL
// SETS is a folder of labelled sets (see docs/gateway.md), and MODEL a model's folder. Vectors are cached between runs.
import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import * as v from "valibot";
import { ITEMS } from "../../src/gateway/catalogue/record.ts";
import { embedTools } from "../../src/gateway/catalogue/vectors.ts";
import { loadLocalModel } from "../../src/gateway/embedding/local.ts";
import { bytesOf } from "../../src/gateway/embedding/vectors.ts";
import { createRanker } from "../../src/gateway/ranking/ranker.ts";
import { WEIGHTS } from "../../src/gateway/ranking/scores.ts";
import { splitQuery } from "../../src/gateway/ranking/steps.ts";
import { CACHE } from "../support/install.ts";
import { mean, readLines, readSets } from "./labelled-sets.ts";

const FOLDS = 5;
const SHUFFLES = 20;
const CHOICES = { words: [0.02, 0.03], synonyms: [0, 0.7], step: [0.3, 0.5, 0.7], repeat: [0, 0.1] };
const PREAMBLE =
  "I have been putting this off for a while, and a colleague reminded me about it again this morning. " +
  "It is not terribly urgent, but I would really appreciate getting it out of the way before the end of the day. ";

const [setsFolder, modelFolder] = process.argv.slice(2);
if (!modelFolder) throw new Error("Usage: bun test/bench/ranking.ts SETS MODEL");
mkdirSync(CACHE, { recursive: true });
const cacheFile = join(CACHE, `vectors-${basename(modelFolder)}.jsonl`);
const cached = new Map<string, string>(existsSync(cacheFile) ? readLines(cacheFile) : []);
const model = await loadLocalModel(modelFolder);

async function embed(texts) {
  for (const text of texts.filter((each) => !cached.has(each))) {
    cached.set(text, bytesOf((await model([text], "query"))[0]).toString("base64"));
    appendFileSync(cacheFile, `${JSON.stringify([text, cached.get(text)])}\n`);
  }
  return texts.map((text) => new Float32Array(Uint8Array.fromBase64(cached.get(text)).buffer));
}

async function prepare(query, hasModel) {
  const { whole, steps } = splitQuery(query);
  const vectors = hasModel ? await embed([whole, ...steps]) : [];
  const [first, ...rest] = [whole, ...steps].map((text, at) => ({ text, vector: vectors[at] }));
  return { ...first, steps: rest, limit: 5, minScore: 0, readOnly: false };
}

/** Gives the function that gives each query's recall@5 under some weights. */
async function measurer({ tools, queries }, hasModel, preamble = "") {
  const listed = tools.map((tool, at) => [String(at), v.parse(ITEMS.tools, tool)]);
  const vectors = new Map();
  if (hasModel) await embedTools({ id: "", embed }, listed, vectors, () => {});
  const ranker = createRanker(
    listed.map(([key, tool]) => ({ server: tools[key].server, tool, key, readOnly: false, vector: vectors.get(key) })),
  );
  const prepared = [];
  for (const { query } of queries) prepared.push(await prepare(preamble + query, hasModel));
  return (weights) =>
    queries.map(({ relevant }, at) => {
      const found = ranker.rank(prepared[at], weights).map(({ entry }) => `${entry.server}/${entry.tool.name}`);
      return mean(relevant.map((id) => Number(found.includes(id))));
    });
}

const sets = readSets(setsFolder);
const grid = Object.entries(CHOICES).reduce(
  (all, [name, values]) => all.flatMap((weights) => values.map((value) => ({ ...weights, [name]: value }))),
  [WEIGHTS],
);
/** By set, then by weights, then by query. */
const recalls = [];
for (const set of sets) recalls.push(grid.map(await measurer(set, true)));

/** The weights that do best on the chosen queries. A set counts by the root of its size, as its precision does. */
function bestOn(isChosen) {
  const totals = grid.map((_, row) =>
    mean(
      recalls.map((set, at) => mean(set[row].filter((_, query) => isChosen(at, query))) * Math.sqrt(set[row].length)),
    ),
  );
  return totals.indexOf(Math.max(...totals));
}

const heldOut = sets.map(() => []);
for (let seed = 0; seed < SHUFFLES; seed++) {
  const foldOf = sets.map(({ queries }) => {
    const shuffled = queries.map(({ query }) => Bun.hash(query, seed)).sort();
    return queries.map(({ query }) => shuffled.indexOf(Bun.hash(query, seed)) % FOLDS);
  });
  for (let fold = 0; fold < FOLDS; fold++) {
    const row = bestOn((set, query) => foldOf[set][query] !== fold);
    for (const [at, set] of recalls.entries()) heldOut[at].push(...set[row].filter((_, q) => foldOf[at][q] === fold));
  }
}

console.log("Best on all queries:", grid[bestOn(() => true)], "In use:", WEIGHTS);
const rows = {};
for (const [at, set] of sets.entries()) {
  const recall = async (hasModel, preamble = "") => mean((await measurer(set, hasModel, preamble))(WEIGHTS)).toFixed(3);
  rows[set.name] = {
    "Cross-validated": mean(heldOut[at]).toFixed(3),
    "Weights in use": await recall(true),
    "Words only": await recall(false),
    "After a preamble": await recall(true, PREAMBLE),
    "Words only, after it": await recall(false, PREAMBLE),
  };
}
console.table(rows);
