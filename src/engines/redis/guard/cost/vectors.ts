import { arrayOf } from "../../replies.ts";
import { asCounted } from "./collections.ts";
import { answerOf, askCount, type CostRules, limit, MAX, type Sizing } from "./sizing.ts";

const MAX_EXPLORED = 500;

async function explores(sizing: Sizing): Promise<void> {
  const effort = Math.max(0, ...sizing.numbers("size"), ...sizing.numbers("count"));
  limit(sizing, effort, MAX_EXPLORED, "candidates", "Give a smaller COUNT, EF, FILTER-EF, M or REDUCE.");
  if (!sizing.has("TRUTH")) return;
  limit(sizing, await askCount(sizing, "VCARD", sizing.key), MAX.listed, "vectors", "Leave out TRUTH.");
}

export const VECTOR_RULES: CostRules = {
  "VSIM,VADD": explores,
  VRANDMEMBER: async (sizing) =>
    limit(sizing, asCounted(await askCount(sizing, "VCARD", sizing.key), sizing), MAX.picked / 2, "elements"),
  VRANGE: async (sizing) => {
    const length = await askCount(sizing, "VCARD", sizing.key);
    const [wanted = -1] = sizing.numbers("count");
    const atMost = wanted < 0 ? length : Math.min(wanted, length);
    if (atMost <= MAX.listed) return;
    const ends = [...sizing.args("from"), ...sizing.args("to")];
    const [inRange] = await sizing.read([["VRANGE", sizing.key, ...ends, `${MAX.listed + 1}`]]);
    if (arrayOf(answerOf(inRange)).length > MAX.listed) limit(sizing, atMost, MAX.listed, "elements");
  },
};
