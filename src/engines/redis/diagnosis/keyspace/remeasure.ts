import { KB } from "../../../../core/format.ts";
import { topOf } from "../../../../core/totals.ts";
import type { Command } from "../../command.ts";
import { ask, type RedisCall } from "../../dialect.ts";
import { optionalNumber } from "../../replies.ts";
import { type BigKey, type Census, MAX_BIGGEST } from "./census.ts";
import { lengthsOf } from "./lengths.ts";
import { nameTextOf } from "./shape.ts";
import { resize } from "./tally.ts";

/** MEMORY USAGE looks at this many elements unless told otherwise. */
const SAMPLED = 5;
/** Redis walks this many elements in a millisecond or two. It bounds one key, and one round trip. */
export const MAX_WALKED = 10_000;
const LEAST_CHANGE = 16 * KB;
const COLLECTIONS = ["hash", "list", "set", "zset", "stream"];

type TypedKey = { key: Buffer; type: string };

function correct(census: Census, found: BigKey, sampled: number): void {
  const id = found.key.toString("latin1");
  const name = nameTextOf(found.key);
  if (census.corrected.has(id)) return;
  census.corrected.set(id, found.bytes - sampled);
  resize(census.patterns.tallyOf(name, sampled), name, sampled, found.bytes, found.pttl);
  const others = census.biggest.filter(({ key }) => !key.equals(found.key));
  census.biggest = topOf([...others, found], MAX_BIGGEST, ({ bytes }) => bytes);
}

async function walk(call: RedisCall, census: Census, batch: TypedKey[]): Promise<void> {
  const commands = batch.flatMap(({ key }): Command[] => [
    ["MEMORY", "USAGE", key],
    ["MEMORY", "USAGE", key, "SAMPLES", "0"],
    ["PTTL", key],
  ]);
  const replies = (await ask(call, commands)).map(optionalNumber);
  for (const [at, { key, type }] of batch.entries()) {
    const [sampled, bytes, pttl] = replies.slice(3 * at, 3 * at + 3);
    if (sampled && bytes && Math.abs(bytes - sampled) >= LEAST_CHANGE)
      correct(census, { key: Buffer.from(key), type, bytes, pttl }, sampled);
  }
}

/** Sizes every element of the short collections among `keys`, and corrects the totals. */
export async function remeasure(call: RedisCall, census: Census, keys: Buffer[], goesOn: () => boolean): Promise<void> {
  if (keys.length === 0) return;
  const types = await ask(
    call,
    keys.map((key) => ["TYPE", key]),
  );
  const collections = keys
    .map((key, at) => ({ key, type: String(types[at]) }))
    .filter(({ type }) => COLLECTIONS.includes(type));
  if (collections.length === 0) return;
  const batches: TypedKey[][] = [];
  let room = 0;
  const lengths = await lengthsOf(call, collections);
  for (const [at, collection] of collections.entries()) {
    const length = lengths[at] ?? 0;
    if (length <= SAMPLED || length > MAX_WALKED) continue;
    if (length > room) {
      batches.push([]);
      room = MAX_WALKED;
    }
    room -= length;
    batches.at(-1)?.push(collection);
  }
  for (const batch of batches) if (goesOn()) await walk(call, census, batch);
}
