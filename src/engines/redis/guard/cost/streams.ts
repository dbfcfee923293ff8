import type { Resp } from "../../command.ts";
import { arrayOf, pairsOf, streamEntriesOf } from "../../replies.ts";
import { textOf } from "../parse.ts";
import { answerOf, countOf, limit, MAX, type Rules, type Sizing, sizeOf, sum } from "./sizing.ts";

const MAX_ENTRIES = 1_000;
const MAX_TRIMMED = 100_000;
const COUNT_HINT = "Give a smaller COUNT, or page through the stream with redis_get_value.";

async function limitEntries(sizing: Sizing, wanted: number, most = MAX_ENTRIES): Promise<void> {
  const { length, bytes } = await sizeOf(sizing);
  const entries = Math.min(wanted, length);
  limit(sizing, entries, most, "entries", COUNT_HINT);
  limit(sizing, (bytes * entries) / length, MAX.bytes, "bytes", COUNT_HINT);
  if (entries <= 10) return;
  // A stream packs its fields so tightly that few bytes can make a long reply. The newest entry stands for all.
  const [newest] = streamEntriesOf(
    answerOf((await sizing.read([["XREVRANGE", sizing.key, "+", "-", "COUNT", "1"]]))[0]),
  );
  limit(sizing, entries * (newest?.fields.length ?? 0), 2 * MAX.listed, "fields", COUNT_HINT);
}

async function groupsIn(sizing: Sizing): Promise<Map<string, Resp>[]> {
  const groups = answerOf((await sizing.read([["XINFO", "GROUPS", sizing.key]]))[0]);
  const all = arrayOf(groups).map(pairsOf);
  const [named] = sizing.args("group");
  return named === undefined ? all : all.filter((group) => String(group.get("name")) === String(named));
}

async function limitGroup(sizing: Sizing, field: string, most: number, hint: string): Promise<void> {
  const amount = sum((await groupsIn(sizing)).map((group) => countOf(group.get(field))));
  limit(sizing, amount, most, field === "pending" ? "pending messages" : field, hint);
}

async function trims(sizing: Sizing): Promise<void> {
  if (!sizing.has("MAXLEN", "MINID")) return;
  // These look at each entry, where a plain trim drops whole blocks.
  const most = sizing.has("DELREF", "ACKED") ? 2 * MAX.listed : MAX_TRIMMED;
  const { length, bytes } = await sizeOf(sizing);
  const [kept = 0] = sizing.numbers("size");
  // With ~, Redis stops after LIMIT entries.
  const [step = sizing.has("~") ? 10_000 : 0] = sizing.numbers("count");
  const affordable = Math.min(most, Math.max((MAX.freedBytes * length) / bytes || most, 1));
  let entries = Math.min(length - kept, step || length);
  if (entries > affordable && sizing.has("MINID")) entries = await countBelow(sizing, entries, bytes / length);
  const hint = "Trim with ~ before the threshold, which removes a part in each call, and repeat.";
  limit(sizing, entries, affordable, "entries", hint);
}

/** How many entries MINID removes, if they are few enough to count. Otherwise `atMost`. */
async function countBelow(sizing: Sizing, atMost: number, entryBytes: number): Promise<number> {
  const listed = Math.max(Math.min(MAX_ENTRIES, Math.floor(MAX.bytes / entryBytes)), 1);
  const [below] = await sizing.read([
    ["XRANGE", sizing.key, "-", sizing.args("id")[0] ?? "+", "COUNT", String(listed)],
  ]);
  const { length } = arrayOf(answerOf(below));
  return length < listed ? length : atMost;
}

async function pending(sizing: Sizing): Promise<void> {
  const [wanted] = sizing.numbers("count");
  const hint = "Give a smaller count and no IDLE, or call redis_inspect_queue.";
  if (wanted === undefined) return limitGroup(sizing, "consumers", MAX.listed, hint);
  if (wanted > MAX_ENTRIES) return limitGroup(sizing, "pending", MAX_ENTRIES, hint);
  if (sizing.has("IDLE")) return limitGroup(sizing, "pending", 4 * MAX.listed, hint);
}

async function fullInfo(sizing: Sizing): Promise<void> {
  if (!sizing.has("FULL")) return limitEntries(sizing, 2);
  const [given = 10] = sizing.numbers("count");
  const wanted = given > 0 ? given : Infinity;
  await limitEntries(sizing, wanted);
  const rows = (await groupsIn(sizing)).map((group) => {
    const consumers = countOf(group.get("consumers"));
    return consumers + Math.min(countOf(group.get("pending")), wanted * (consumers + 1));
  });
  limit(
    sizing,
    sum(rows),
    MAX_ENTRIES,
    "consumers and pending messages",
    "Leave out FULL, or call redis_inspect_queue.",
  );
}

export const STREAM_RULES: Rules = {
  "XRANGE,XREVRANGE": (sizing) => {
    const [from, to] = [...sizing.args("from"), ...sizing.args("to")].map(textOf);
    const isOneEntry = from === to && /^\d+-\d+$/.test(from ?? "");
    return limitEntries(sizing, isOneEntry ? 1 : (sizing.numbers("count")[0] ?? Infinity));
  },
  "XADD,XTRIM": trims,
  XPENDING: pending,
  XCLAIM: (sizing) => limitEntries(sizing, sizing.args("id").length, MAX.picked),
  XAUTOCLAIM: (sizing) => limitEntries(sizing, sizing.numbers("count")[0] ?? 100, MAX.picked),
  "XINFO STREAM": fullInfo,
  "XINFO CONSUMERS": (sizing) => limitGroup(sizing, "consumers", MAX_ENTRIES, "Call redis_inspect_queue."),
  "XGROUP DESTROY,XGROUP DELCONSUMER": (sizing) =>
    limitGroup(sizing, "pending", MAX.listed, "Acknowledge the group's pending messages with XACK first."),
};
