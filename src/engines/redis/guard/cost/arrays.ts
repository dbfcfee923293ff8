import { textOf } from "../parse.ts";
import { asCounted, takes } from "./collections.ts";
import { askCount, type CostRules, fitting, limit, limitNamed, MAX, type Sizing, sizeOf, sum } from "./sizing.ts";

/** Indexes reach 2^64, where a number could not tell near ones apart. An open end (`-`, `+`) spans everything. */
function slotsIn(sizing: Sizing): number {
  const ends = sizing.parsed.found
    .filter(({ name }) => ["start", "stop", "from", "to"].includes(name))
    .map(({ arg }) => textOf(arg));
  if (!ends.every((end) => /^-?\d{1,20}$/.test(end))) return Infinity;
  return sum(ends.map((end, at) => (at % 2 ? Math.abs(Number(BigInt(end) - BigInt(ends[at - 1] ?? 0))) + 1 : 0)));
}

async function walks(sizing: Sizing): Promise<void> {
  const size = await sizeOf(sizing);
  const most = fitting(size, 4 * MAX.listed, MAX.freed);
  limit(sizing, Math.min(size.length, slotsIn(sizing)), most, "elements", "Give a smaller range of indexes.");
}

export const ARRAY_RULES: CostRules = {
  // It answers nil for each empty slot, even of a key that does not exist.
  ARGETRANGE: (sizing) => {
    limit(sizing, slotsIn(sizing), MAX.listed, "slots", "Give a smaller range, or use ARSCAN with LIMIT.");
    return takes((length) => Math.min(length, slotsIn(sizing)))(sizing);
  },
  ARSCAN: takes((length, sizing) => Math.min(length, slotsIn(sizing), sizing.numbers("count")[0] || length)),
  "ARGET,ARMGET": takes((length, sizing) => Math.min(length, sizing.args("index").length)),
  ARLASTITEMS: takes(asCounted),
  ARGREP: (sizing) => {
    const tests = sizing.args("text").length + sizing.args("pattern").length + 5 * sizing.args("regex").length;
    return takes((length) => Math.min(length, slotsIn(sizing)), MAX.listed / Math.max(tests, 1))(sizing);
  },
  "AROP,ARDELRANGE": walks,
  ARDEL: (sizing) => limitNamed(sizing, sizing.args("index").length),
  // A ring whose size changes is rebuilt, and its length is the nearest thing to its size that can be asked.
  ARRING: async (sizing) => {
    const length = await askCount(sizing, "ARLEN", sizing.key);
    if (length !== sum(sizing.numbers("size")))
      limit(sizing, length, 4 * MAX.listed, "elements", "Use ARINSERT or ARSET.");
  },
};
