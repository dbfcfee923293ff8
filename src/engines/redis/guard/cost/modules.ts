import { type CostRules, limit, MAX, numbersAfter, type Sizing, sum } from "./sizing.ts";

const MAX_RESULTS = 1_000;
const MAX_SKETCH_BYTES = 8 * MAX.bytes;

function allocates(sizing: Sizing, bytes: number): void {
  limit(sizing, bytes, MAX_SKETCH_BYTES, "new bytes", "Ask for a smaller capacity or a higher error rate.");
}

function product(numbers: number[]): number {
  return numbers.reduce((all, each) => all * each, 1);
}

export const MODULE_RULES: CostRules = {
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
