import type { Arg, Resp } from "../command.ts";
import { fetchOf, type RedisCall } from "../dialect.ts";
import { keyTypeOf } from "../keys/index.ts";
import { inBatches } from "../write/queries.ts";
import { BATCH, survey } from "../write/survey.ts";

/** A string is only copied. A collection of this size is a few thousand elements to walk. */
const MAX_SEARCHED_BYTES = { string: 2 * 1024 * 1024, other: 1024 * 1024 };

function holds(reply: Resp | undefined, needle: Buffer): boolean {
  return Array.isArray(reply)
    ? reply.some((item) => holds(item, needle))
    : reply instanceof Buffer && reply.includes(needle);
}

/** For each key, whether its value holds the text, or undefined if it was too large or could not be read. */
export async function searchValues(call: RedisCall, keys: Buffer[], text: string): Promise<(boolean | undefined)[]> {
  const { db } = call.scope;
  const fetch = fetchOf(call);
  const needle = Buffer.from(text);
  const places = keys.map((key) => ({ db, key }));
  const surveyed = [...(await survey(places, { memoryUsage: true }, fetch)).values()];
  const found = new Map<Arg, boolean>(surveyed.filter(({ type }) => type === "none").map(({ key }) => [key, false]));
  const readable = surveyed.flatMap(({ key, type, bytes }) => {
    const command = keyTypeOf(type)?.contents?.(key);
    return command && bytes <= MAX_SEARCHED_BYTES[type === "string" ? type : "other"] ? [{ key, bytes, command }] : [];
  });
  for (const batch of inBatches(readable, BATCH.keys, BATCH.bytes, ({ bytes }) => bytes)) {
    const [replies = []] = await fetch([{ db, commands: batch.map(({ command }) => command) }]);
    for (const [at, { key }] of batch.entries()) {
      if (!(replies[at] instanceof Error)) found.set(key, holds(replies[at], needle));
    }
  }
  return keys.map((key) => found.get(key));
}
