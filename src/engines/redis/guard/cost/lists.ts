import type { Command, Resp } from "../../command.ts";
import { ReplyTooLarge } from "../../errors.ts";
import { asCounted, takes } from "./collections.ts";
import { type CostRules, fitting, limit, MAX, type Sizing, sizeOf, span } from "./sizing.ts";

const MAX_TRIMMED = 500_000;
/** Before a longer trim, the ends are looked at: their elements may be far larger than the list's average. */
const MAX_TRIMMED_UNSEEN = 1_000;
const SEARCH_HINT = "Use LPOS with MAXLEN to search one end, or page through the list with redis_get_value.";

/** Where the search starts, and how many matches end it. */
function searchOf(sizing: Sizing): { isFromTail: boolean; wanted: number; skipped: number } {
  const [count = 1] = sizing.numbers("count");
  const [rank = 1] = sizing.numbers("rank");
  return { isFromTail: count < 0 || rank < 0, wanted: Math.abs(count) || Infinity, skipped: Math.abs(rank) - 1 || 0 };
}

async function searches(sizing: Sizing): Promise<void> {
  const size = await sizeOf(sizing);
  const reach = Math.min(size.length, sizing.numbers("size")[0] || Infinity);
  const most = fitting(size, MAX.compared, MAX.freed);
  const { isFromTail, wanted, skipped } = searchOf(sizing);
  if (reach <= most && Math.min(wanted, reach) <= MAX.listed) return;
  // The same search, within the limits, tells whether this one ends early and how much it finds.
  const [element = ""] = [...sizing.args("element"), ...sizing.args("pivot")];
  const bounds = ["COUNT", `${Math.min(wanted + skipped, MAX.listed + 1)}`, "MAXLEN", `${Math.min(reach, most)}`];
  const [found] = await sizing.read([["LPOS", sizing.key, element, "RANK", isFromTail ? "-1" : "1", ...bounds]]);
  const matches = Array.isArray(found) ? found.length : undefined;
  if ((matches ?? 0) < wanted + skipped) limit(sizing, reach, most, "elements", SEARCH_HINT);
  limit(sizing, matches ?? Math.min(wanted, reach), MAX.listed, "matches", "Give a smaller count, not 0.");
}

async function largestAt(sizing: Sizing, indexes: string[]): Promise<number> {
  const lengthOf = (reply: Resp): number => (reply instanceof Buffer ? reply.length : 0);
  try {
    return Math.max(...(await sizing.read(indexes.map((at): Command => ["LINDEX", sizing.key, at]))).map(lengthOf));
  } catch (error) {
    if (error instanceof ReplyTooLarge) return MAX.bytes;
    throw error;
  }
}

async function trims(sizing: Sizing): Promise<void> {
  const size = await sizeOf(sizing);
  const [start = 0, stop = -1] = [...sizing.numbers("start"), ...sizing.numbers("stop")];
  const removed = size.length - span(size.length, start, stop);
  let most = fitting(size, MAX_TRIMMED, MAX.freed);
  if (size.bytes > MAX.freed && removed > MAX_TRIMMED_UNSEEN) {
    const first = size.length - span(size.length, start, -1);
    const ends = [...(first > 0 ? ["0"] : []), ...(removed > first ? ["-1"] : [])];
    most = Math.min(most, Math.max(Math.floor(MAX.freed / (await largestAt(sizing, ends))), MAX_TRIMMED_UNSEEN));
  }
  const hint =
    `Trim it in steps: LTRIM key ${most} -1 drops the first ${most}, and LTRIM key 0 -${most + 1} the last. ` +
    "redis_delete_key frees a whole list in the background.";
  limit(sizing, removed, most, "elements", hint);
}

export const LIST_RULES: CostRules = {
  "LPOP,RPOP,LINDEX,LMOVE,RPOPLPUSH": takes(asCounted),
  LRANGE: takes((length, sizing) => span(length, sizing.numbers("start")[0], sizing.numbers("stop")[0])),
  "LPOS,LREM,LINSERT": searches,
  LTRIM: trims,
};
