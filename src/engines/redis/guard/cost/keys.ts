import { type Arg, bytesOf, type Command } from "../../command.ts";
import { buffersOf, optionalNumber } from "../../replies.ts";
import { timeLeftAfter } from "../effects.ts";
import { answerOf, counts, limit, limitShare, MAX, type Read, type Rules, type Sizing, sizeOf, sum } from "./sizing.ts";

export const MAX_SCAN_COUNT = 1_000;
const DELETE_HINT = "Delete the key with redis_delete_key first, which frees it in the background.";

async function limitFreed(sizing: Sizing, keys: Arg[], hint = DELETE_HINT): Promise<void> {
  // Most keys are strings or missing, and then this one round trip tells.
  const lengths = await sizing.read(keys.map((key) => ["STRLEN", key]));
  const sizes = await Promise.all(
    keys.map((key, at) => {
      const length = optionalNumber(lengths[at]);
      return length === undefined ? sizeOf(sizing, key, "") : { type: "string", length, bytes: length };
    }),
  );
  // Lists and streams are freed a block at a time.
  const loose = sizes.filter(({ type }) => !["string", "list", "stream"].includes(type));
  limit(sizing, sum(loose.map(({ length }) => length)), 2 * MAX.listed, "elements of the old value", hint);
  limit(sizing, sum(sizes.map(({ bytes }) => bytes)), MAX.freedBytes, "bytes of the old value", hint);
}

/** A key that is replaced is freed while every other client waits. */
export async function checkFreeing(sizing: Sizing): Promise<void> {
  const marks = sizing.parsed.found.filter(({ mark }) => mark !== undefined);
  const replaced = sizing.keys.filter(({ role }, at) => role === "lose" && marks[at]?.mark === "!");
  if (replaced.length === 0) return;
  const read: Read = (commands) => sizing.read(commands, replaced[0]?.db);
  await limitFreed(
    { ...sizing, read },
    replaced.map(({ key }) => key),
  );
}

/** An expiry that has passed deletes the key on the spot. */
function expires(sizing: Sizing): Promise<void> | undefined {
  if (timeLeftAfter(sizing.parsed, Date.now()) > 0) return undefined;
  return limitFreed(sizing, [sizing.key], "Use redis_delete_key, which frees it in the background.");
}

/** The command that sizes what SORT's `GET pattern` fetches for one element. */
function lookUp(pattern: Buffer, element: Buffer): Command {
  const star = pattern.indexOf("*");
  const arrow = pattern.indexOf("->", star);
  const hasField = arrow >= 0 && arrow + 2 < pattern.length;
  const key = Buffer.concat([
    pattern.subarray(0, star),
    element,
    pattern.subarray(star + 1, hasField ? arrow : undefined),
  ]);
  return hasField ? ["HSTRLEN", key, pattern.subarray(arrow + 2)] : ["STRLEN", key];
}

async function sorts(sizing: Sizing): Promise<void> {
  const { key } = sizing;
  const size = await sizeOf(sizing, key, "");
  const patterns = [...sizing.args("by-pattern"), ...sizing.args("get-pattern")].map(bytesOf);
  limitShare(sizing, size, size.length * (1 + patterns.length), MAX.built);
  const fetching = patterns.filter((pattern) => pattern.includes("*"));
  if (fetching.length === 0 || size.length === 0) return;
  const listing =
    size.type === "set" ? ["SMEMBERS", key] : [size.type === "zset" ? "ZRANGE" : "LRANGE", key, "0", "-1"];
  const elements = buffersOf(answerOf((await sizing.read([listing]))[0]));
  const lookUps = fetching.flatMap((pattern) => elements.map((element) => lookUp(pattern, element)));
  limit(sizing, sum(await counts(sizing, lookUps)), MAX.bytes, "bytes");
}

export const KEY_RULES: Rules = {
  SCAN: (sizing) => limit(sizing, sum(sizing.numbers("count")), MAX_SCAN_COUNT, "keys", "Call redis_scan_keys."),
  "EXPIRE,PEXPIRE,EXPIREAT,PEXPIREAT": expires,
  "SORT,SORT_RO": sorts,
  "DUMP,COPY": async (sizing) => {
    const size = await sizeOf(sizing);
    if (!["string", "list", "stream"].includes(size.type)) limit(sizing, size.length, MAX.built, "elements");
    // DUMP compresses what it copies.
    limit(sizing, size.bytes, sizing.name === "DUMP" ? MAX.bytes / 8 : MAX.bytes, "bytes");
  },
  "MEMORY USAGE": async (sizing) => {
    const [samples = 5] = sizing.numbers("count");
    if (samples > 0 && samples <= MAX.listed) return;
    const { type, length } = await sizeOf(sizing);
    if (type !== "string")
      limit(sizing, length, MAX.listed, "elements", "Leave out SAMPLES, or call redis_describe_key.");
  },
};
