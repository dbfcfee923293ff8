import type { Arg } from "../../command.ts";
import { pairsOf } from "../../replies.ts";
import { keywordOf, textOf } from "../parse.ts";
import { answerOf, countOf, limit, MAX, type Rules, type Sizing, sum } from "./sizing.ts";

const MAX_RESULTS = 1_000;
const MAX_SKETCH_BYTES = 8 * MAX.bytes;

/** The numbers that follow each use of an option, in a command whose arguments have no fixed grammar. */
function numbersAfter(words: Arg[], option: string, distance = 1): number[] {
  return words.flatMap((word, at) =>
    keywordOf(word) === option ? [Number(textOf(words[at + distance] ?? "0")) || 0] : [],
  );
}

/** JSON has no O(1) size. Measuring a value walks it, but builds no reply. */
async function readsJson(sizing: Sizing): Promise<void> {
  const paths = sizing.args("path").map(textOf);
  async function measure(some: Arg[], most: number): Promise<void> {
    const commands = sizing.sources.flatMap((key) => some.map((path) => ["JSON.DEBUG", "MEMORY", key, path]));
    const bytes = (await sizing.read(commands)).flatMap((reply) => (reply instanceof Error ? [] : reply)).map(countOf);
    limit(sizing, sum(bytes), most, "bytes", "Give a path to a smaller part of the document.");
  }
  // `..` visits every value below it, and so would measuring its matches. So that part is measured first.
  const searched = paths.filter((path) => path.includes("..")).map((path) => path.split("..")[0] || "$");
  if (searched.length > 0)
    await measure(
      searched.map((path) => Buffer.from(path, "latin1")),
      MAX.bytes / 8,
    );
  await measure(paths.length > 0 ? sizing.args("path") : ["$"], MAX.bytes);
}

async function readsManySeries(sizing: Sizing): Promise<void> {
  const words = sizing.args("word");
  const counts = numbersAfter(words, "COUNT");
  const wanted = counts.length > 0 ? Math.max(...counts) : Infinity;
  const hint = `Give a COUNT of at most ${MAX_RESULTS}, or read one series with TS.RANGE.`;
  limit(sizing, wanted, MAX_RESULTS, "samples of each series", hint);
  const keywords = words.map(keywordOf);
  const grouping = keywords.lastIndexOf("GROUPBY");
  const filters = words.slice(keywords.lastIndexOf("FILTER") + 1, grouping < 0 ? undefined : grouping);
  const [series] = filters.length > 0 ? await sizing.read([["TS.QUERYINDEX", ...filters]]) : [];
  const samples = (Array.isArray(series) ? series.length : 0) * wanted;
  limit(sizing, samples, 2 * MAX.listed, "samples", "Give a smaller COUNT, or a FILTER that fewer series pass.");
}

async function readsSeries(sizing: Sizing): Promise<void> {
  const info = pairsOf(answerOf((await sizing.read([["TS.INFO", sizing.key]]))[0]));
  const [first = 0, last = 0, total = 0] = ["firstTimestamp", "lastTimestamp", "totalSamples"].map((name) =>
    countOf(info.get(name)),
  );
  // `-` and `+` are not numbers, and stand for the ends. Samples are taken to be evenly spread.
  const from = Math.max(sizing.numbers("from")[0] || first, first);
  const to = Math.min(sizing.numbers("to")[0] || last, last);
  const samples = (total * (to - from + 1)) / (last - first + 1);
  const [bucket] = sizing.numbers("time");
  const [wanted = Infinity] = sizing.numbers("count");
  const buckets = Math.min((to - from + 1) / (bucket ?? 1), sizing.has("EMPTY") ? Infinity : samples);
  const hint = "Give a shorter time range, a COUNT, or an AGGREGATION with longer buckets.";
  limit(sizing, Math.min(buckets, wanted), MAX.listed, "samples", hint);
  if (bucket || sizing.has("FILTER_BY_VALUE"))
    limit(sizing, samples, 2 * MAX.compared, "samples", "Give a shorter time range.");
}

function allocates(sizing: Sizing, bytes: number): void {
  limit(sizing, bytes, MAX_SKETCH_BYTES, "new bytes", "Ask for a smaller capacity or a higher error rate.");
}

function product(numbers: number[]): number {
  return numbers.reduce((all, each) => all * each, 1);
}

export const MODULE_RULES: Rules = {
  "JSON.GET,JSON.MGET,JSON.RESP": readsJson,
  "TS.RANGE,TS.REVRANGE": readsSeries,
  "TS.MRANGE,TS.MREVRANGE": readsManySeries,
  "FT.SEARCH,FT.AGGREGATE,FT.HYBRID,FT.PROFILE": (sizing) => {
    const wanted = Math.max(0, ...numbersAfter(sizing.args("argument"), "LIMIT", 2));
    limit(sizing, wanted, MAX_RESULTS, "results", "Give a smaller LIMIT.");
  },
  "FT.CURSOR READ,FT.SUGGET": (sizing) =>
    limit(sizing, sum(sizing.numbers("count")), MAX_RESULTS, "results", "Ask for fewer."),
  "BF.RESERVE,BF.INSERT": (sizing) => {
    const bitsPerItem = -Math.log(sizing.numbers("number")[0] ?? 0.01) / Math.LN2 ** 2;
    allocates(sizing, (sum(sizing.numbers("size")) * bitsPerItem) / 8);
  },
  "CF.RESERVE,CF.INSERT,CF.INSERTNX": (sizing) => allocates(sizing, sum(sizing.numbers("size"))),
  "CMS.INITBYDIM": (sizing) => allocates(sizing, 4 * product(sizing.numbers("size"))),
  "CMS.INITBYPROB": (sizing) => {
    const [error = 1, probability = 1] = sizing.numbers("number");
    allocates(sizing, 4 * (2 / error) * Math.ceil(-Math.log2(probability)));
  },
  "TOPK.RESERVE": (sizing) =>
    allocates(sizing, 24 * sum(sizing.numbers("count")) + 8 * product(sizing.numbers("size"))),
  "TDIGEST.CREATE,TDIGEST.MERGE": (sizing) => allocates(sizing, 96 * sum(sizing.numbers("size"))),
};
