import type { Settings } from "../../../config/table.ts";
import { refused } from "../../../core/failure.ts";
import { pairsOf } from "../replies.ts";
import { audited } from "./check.ts";
import type { Classified } from "./classified.ts";
import { answerOf, type SizingRead } from "./cost/sizing.ts";
import { isInsidePrefix } from "./limits.ts";

/** A time series passes its changes on to those that it feeds, which may lie outside the key prefix. */
export async function checkCompaction(
  { name, keys, parsed }: Classified,
  read: SizingRead,
  settings: Settings,
): Promise<void> {
  if (!parsed?.entry.traits.feedsCompaction || settings["redis.key-prefix"].length === 0) return;
  const replies = await read(keys.map(({ key }) => ["TS.INFO", key]));
  // A series that does not exist yet has no rules, and the module words that error in its own way.
  const infos = replies.filter((reply) => !(reply instanceof Error && reply.message.includes("TSDB")));
  const rules = infos.flatMap((info) => pairsOf(answerOf(info)).get("rules") ?? []);
  const fed = rules.map((rule) => (Array.isArray(rule) ? rule[0] : undefined));
  if (fed.every((key) => key instanceof Buffer && isInsidePrefix(key, settings))) return;
  const refusal = refused(
    `${name} would also change a series outside the key prefix, through a compaction rule.`,
    "Only a user who may reach both series can change this one.",
  );
  throw audited(refusal, name, keys);
}
