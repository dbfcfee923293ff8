import type { Settings } from "../../../config/table.ts";
import type { Resp } from "../command.ts";
import type { Classified } from "./classified.ts";
import { isInsidePrefix } from "./limits.ts";

/** Takes the names of keys outside the prefix out of a reply. */
export function screenReply({ name }: Classified, reply: Resp, settings: Settings): Resp {
  if (settings["redis.key-prefix"].length === 0 || !Array.isArray(reply)) return reply;
  const isShown = (key: Resp | undefined): boolean => key instanceof Buffer && isInsidePrefix(key, settings);
  if (name === "SCAN") return reply.map((part) => (Array.isArray(part) ? part.filter(isShown) : part));
  if (name !== "TS.INFO") return reply;
  // A series names the one that feeds it, and those that it feeds.
  return reply.map((value, at) => {
    const field = at % 2 === 1 ? String(reply[at - 1]) : "";
    if (field === "sourceKey") return isShown(value) ? value : null;
    if (field !== "rules" || !Array.isArray(value)) return value;
    return value.filter((rule) => Array.isArray(rule) && isShown(rule[0]));
  });
}
