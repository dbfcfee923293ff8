import { count, duration } from "../../../core/format.ts";
import { askIfSmall } from "../diagnosis/ask-if-small.ts";
import { found, optional } from "../diagnosis/server.ts";
import { ask } from "../dialect.ts";
import { numberOf } from "../replies.ts";
import { type Inspect, WATCH_MS } from "./queue.ts";

const DEEP = 1_000;

export const inspectList: Inspect = async (key, { call, primaries }) => {
  async function look(): Promise<{ depth: number; ends: string[]; time: number }> {
    const depth = numberOf((await ask(call, [["LLEN", key]]))[0]);
    const ends = await askIfSmall(call, [
      ["LINDEX", key, "0"],
      ["LINDEX", key, "-1"],
    ]);
    return {
      depth,
      ends: (ends ?? []).map((end) => (end as Buffer | null)?.toString("latin1") ?? ""),
      time: performance.now(),
    };
  }
  const before = await look();
  await Bun.sleep(WATCH_MS);
  const { depth, ends, time } = await look();
  const change = Math.round(((depth - before.depth) / (time - before.time)) * 1000);
  // Producers change one end and consumers the other, so an end that stands still means that nothing was taken.
  const changedEnds = ends.filter((end, at) => end !== before.ends[at]).length;
  const isConsumed = change < 0 || changedEnds === 2;
  const lists = await Promise.all(primaries.map((server) => optional(server.clients())));
  const poppers = lists.flat().filter((client) => /^(b?[lr]m?pop|b?lmove|b?rpoplpush)$/.test(client?.cmd ?? ""));
  const state = {
    depth,
    change_per_second: change,
    being_consumed: isConsumed,
    // Redis does not tell which list a client pops from.
    clients_popping_any_list: lists.includes(undefined) ? undefined : poppers.length,
    seconds_to_drain: change < 0 ? Math.ceil(depth / -change) : undefined,
  };
  if (depth < DEEP) return { state, findings: [] };
  const trend =
    change < 0
      ? `At this rate it is empty in ${duration(depth / -change)}.`
      : `${change > 0 ? `It grows by ${change} a second` : "Its depth stands still"}, and ${isConsumed ? "consumers do not catch up" : "nothing was taken from it in half a second"}.`;
  const next =
    "Check that its consumers run, or add some. redis_get_value shows the items at either end, with reverse.";
  return {
    state,
    findings: found(
      change < 0 ? "info" : "warning",
      `The list holds ${count(depth, "item")}. ${trend}`,
      { depth },
      next,
    ),
  };
};
