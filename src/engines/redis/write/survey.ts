import { must } from "../errors.ts";
import { lengthCommand } from "../keys/index.ts";
import { groupsOf, optionalNumber } from "../replies.ts";
import type { Features } from "./features.ts";
import { type Fetch, idOf, inBatches, type Place } from "./queries.ts";

export const MAX_UNDO_KEY_BYTES = 1024 * 1024;
/** A batch of this size keeps Redis for a millisecond or two. */
export const BATCH = { keys: 100, bytes: 256 * 1024 };

const SAMPLES = 64;
/** A collection that seems smaller than this has no more elements than were sampled. */
const SURELY_SAMPLED_BYTES = 1_000;
/** Where the server cannot size a key, a longer collection is taken to be too large. */
const MAX_UNSIZED_LENGTH = 10_000;

/** `bytes` is Infinity for a key that is too large to measure cheaply. */
export type Surveyed = Place & { type: string; bytes: number };
export type Survey = Map<string, Surveyed>;

/** For a server without MEMORY USAGE. */
async function sizeByLength(keys: Surveyed[], fetch: Fetch): Promise<void> {
  const lengths = await fetch(keys.map(({ db, key, type }) => ({ db, commands: lengthCommand(type, key) })));
  for (const [at, found] of keys.entries()) {
    const length = optionalNumber(lengths[at]?.[0]) ?? Infinity;
    found.bytes = found.type === "string" ? length : Infinity;
    if (found.type === "string" || length > MAX_UNSIZED_LENGTH) continue;
    const dump = (await fetch([{ db: found.db, commands: [["DUMP", found.key]] }]))[0]?.[0];
    // A dump is compressed, and has none of the overhead that each element costs in memory.
    if (dump instanceof Buffer) found.bytes = dump.length + length * 64;
  }
}

/** A sample can miss one huge element, so a key that seems small enough is measured in full. */
async function sizeExactly(keys: Surveyed[], fetch: Fetch): Promise<void> {
  for (const batch of inBatches(keys, BATCH.keys, 4 * BATCH.bytes, (found) => found.bytes)) {
    const sizes = await fetch(
      batch.map(({ db, key }) => ({ db, commands: [["MEMORY", "USAGE", key, "SAMPLES", "0"]] })),
    );
    for (const [at, found] of batch.entries()) found.bytes = optionalNumber(sizes[at]?.[0]) ?? 0;
  }
}

/** Finds the type and size of each key, without reading a large one. */
export async function survey(places: Place[], features: Pick<Features, "memoryUsage">, fetch: Fetch): Promise<Survey> {
  const found: Surveyed[] = [];
  for (const batch of groupsOf(places, BATCH.keys)) {
    const replies = await fetch(
      batch.map(({ db, key }) => {
        const size = features.memoryUsage ? [["MEMORY", "USAGE", key, "SAMPLES", String(SAMPLES)]] : [];
        return { db, commands: [["TYPE", key], ...size] };
      }),
    );
    for (const [at, { db, key }] of batch.entries()) {
      const type = String(must(replies[at]?.[0]));
      found.push({ db, key, type, bytes: type === "none" ? 0 : (optionalNumber(replies[at]?.[1]) ?? Number.NaN) });
    }
  }
  const sampled = found.filter(
    (k) => k.type !== "string" && k.bytes > SURELY_SAMPLED_BYTES && k.bytes <= MAX_UNDO_KEY_BYTES,
  );
  await sizeExactly(sampled, fetch);
  for (const batch of groupsOf(
    found.filter((each) => Number.isNaN(each.bytes)),
    BATCH.keys,
  )) {
    await sizeByLength(batch, fetch);
  }
  return new Map(found.map((each) => [idOf(each), each]));
}
