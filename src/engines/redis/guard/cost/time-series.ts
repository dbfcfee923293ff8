import type { Arg, Command, Resp } from "../../command.ts";
import { arrayOf, buffersOf, pairsOf } from "../../replies.ts";
import { keywordOf, textOf } from "../parse.ts";
import { answerOf, type CostRules, countOf, limit, MAX, numbersAfter, type Sizing, sum } from "./sizing.ts";

const MAX_SERIES = 500;
const MAX_SAMPLES_OF_MANY = 2 * MAX.listed;
/** Samples that are only unpacked, to be aggregated or filtered. */
const MAX_UNPACKED = 2 * MAX.compared;
/** Whole chunks are dropped without being unpacked. */
const MAX_DELETED = 1_000_000;
const RANGE_HINT = "Give a shorter time range, a COUNT, or an AGGREGATION with longer buckets.";
const FILTER_HINT = "Narrow the FILTER. TS.QUERYINDEX lists the series, and TS.RANGE reads one.";

type RangeQuery = { count: number; bucket?: number; keepsEmpty: boolean; readsAll: boolean };
type SampleCounts = { returned: number; unpacked: number };

/** Samples are taken to be evenly spread. */
function rangeIn(sizing: Sizing, reply: Resp | undefined): { samples: number; milliseconds: number } {
  const info = pairsOf(answerOf(reply));
  const [first = 0, last = 0, total = 0] = ["firstTimestamp", "lastTimestamp", "totalSamples"].map((name) =>
    countOf(info.get(name)),
  );
  // `-` and `+` are not numbers, and stand for the ends.
  const from = Math.max(sizing.numbers("from")[0] || first, first);
  const to = Math.min(sizing.numbers("to")[0] || last, last);
  const milliseconds = Math.max(to - from + 1, 0);
  return { samples: (total * milliseconds) / (last - first + 1), milliseconds };
}

async function limitWork(sizing: Sizing, series: Arg[], query: RangeQuery, most: number, hint: string): Promise<void> {
  const { count, bucket, keepsEmpty, readsAll } = query;
  const infos = series.length > 0 ? await sizing.read(series.map((key): Command => ["TS.INFO", key])) : [];
  const work = infos.map((info): SampleCounts => {
    const { samples, milliseconds } = rangeIn(sizing, info);
    const rows = Math.min(milliseconds / (bucket || 1), keepsEmpty ? Infinity : samples);
    const returned = Math.min(rows, count);
    return { returned, unpacked: readsAll || rows <= count ? samples : (samples * returned) / rows };
  });
  limit(sizing, sum(work.map(({ returned }) => returned)), most, "samples", hint);
  limit(sizing, sum(work.map(({ unpacked }) => unpacked)), MAX_UNPACKED, "samples", "Give a shorter time range.");
}

function readsOne(sizing: Sizing): Promise<void> {
  const query = {
    count: sizing.numbers("count")[0] ?? Infinity,
    bucket: sizing.numbers("time")[0],
    keepsEmpty: sizing.has("EMPTY"),
    readsAll: sizing.has("FILTER_BY_VALUE"),
  };
  return limitWork(sizing, [sizing.key], query, MAX.listed, RANGE_HINT);
}

/** The series that the FILTER selects. Undefined if the server does not list them. */
async function selectedSeries(sizing: Sizing): Promise<Buffer[] | undefined> {
  const words = sizing.args("word");
  const after = words.slice(words.map(keywordOf).indexOf("FILTER") + 1);
  const filters = after.filter((word) => textOf(word).includes("="));
  if (filters.length === 0) return [];
  const [reply] = await sizing.read([["TS.QUERYINDEX", ...filters]]);
  if (!Array.isArray(reply)) return undefined;
  limit(sizing, arrayOf(reply).length, MAX_SERIES, "series", FILTER_HINT);
  return buffersOf(reply);
}

async function readsMany(sizing: Sizing): Promise<void> {
  const words = sizing.args("word");
  const has = (option: string): boolean => words.some((word) => keywordOf(word) === option);
  const query = {
    // A label or a reducer may be called count too, and then no number follows.
    count: Math.max(0, ...numbersAfter(words, "COUNT")) || Infinity,
    bucket: numbersAfter(words, "AGGREGATION", 2)[0],
    keepsEmpty: has("EMPTY"),
    readsAll: has("FILTER_BY_VALUE") || has("GROUPBY"),
  };
  const series = await selectedSeries(sizing);
  const each = Math.floor(MAX_SAMPLES_OF_MANY / (series?.length ?? MAX_SERIES));
  const hint = `Give a COUNT of at most ${each}, a shorter time range, or an AGGREGATION with longer buckets. ${FILTER_HINT}`;
  if (series) return limitWork(sizing, series, query, MAX_SAMPLES_OF_MANY, hint);
  limit(sizing, query.count, each, "samples of each series", hint);
}

export const TIME_SERIES_RULES: CostRules = {
  "TS.RANGE,TS.REVRANGE": readsOne,
  "TS.MRANGE,TS.MREVRANGE": readsMany,
  "TS.MGET": async (sizing) => void (await selectedSeries(sizing)),
  "TS.DEL": async (sizing) => {
    const { samples } = rangeIn(sizing, (await sizing.read([["TS.INFO", sizing.key]]))[0]);
    limit(sizing, samples, MAX_DELETED, "samples", "Delete it in several shorter time ranges.");
  },
};
