import { KB, MB } from "../../../core/format.ts";
import { sumOf } from "../../../core/totals.ts";
import { groupsOf, inBatches } from "../batches.ts";
import type { Arg, Command, Resp } from "../command.ts";
import { ask, featuresOf, type RedisCall } from "../dialect.ts";
import { codeOf, isMissing, must } from "../errors.ts";
import { lengthCommand } from "../keys/index.ts";
import { optionalNumber } from "../replies.ts";

/** Reading more would hold Redis for over a few milliseconds. A string is only copied; a collection is walked. */
const MAX = { stringBytes: 2 * MB, bytes: MB, elements: 4_000 };
/** A key that seems smaller has no more elements than MEMORY USAGE samples, so its size is exact. */
const SMALL_BYTES = 1_000;
const SAMPLES = "64";
/** Where the server cannot size a key. */
const GUESSED_ELEMENT_BYTES = 256;
/** For sizing every element of keys that are thought to take this much together. */
const MEASURED_AT_ONCE = 4 * MB;
/** TYPE is no longer asked of small keys once this many in a row had the same type. */
const KEYS_OF_ONE_TYPE = 1_000;

/** `bytes` is Infinity for a key that is too large to read, and `type` is `none` for one that is gone. */
export type SizedKey<Key extends Arg> = { key: Key; type: string; bytes: number; isGuessed: boolean };

/** What the keys so far say about the next ones. */
export type TypeGuess = { type?: string; count: number; isMixed: boolean };

function noteType(guess: TypeGuess, type: string): void {
  guess.type ??= type;
  guess.count++;
  guess.isMixed ||= type !== guess.type;
}

/** A missing or denied command tells nothing. Any other error, such as a lost slot, fails the call. */
export function unlessDenied(reply: Resp | undefined): Resp | undefined {
  return reply instanceof Error && isAboutOneKey(reply) ? undefined : must(reply);
}

function isAboutOneKey(error: Error): boolean {
  const code = codeOf(error);
  return isMissing(error) || code === "NOPERM_KEY" || code === "WRONGTYPE" || code === "ERR";
}

async function askEach<Item>(call: RedisCall, items: Item[], commandOf: (item: Item) => Command): Promise<Resp[]> {
  return items.length > 0 ? ask(call, items.map(commandOf)) : [];
}

/** Counts the elements of keys that are not plainly small, and sizes every element, since a sample can miss a huge one. */
async function measure<Key extends Arg>(call: RedisCall, keys: SizedKey<Key>[]): Promise<void> {
  const counted = keys.filter(({ type }) => lengthCommand(type, "").length > 0);
  const lengths = await askEach(call, counted, ({ type, key }) => lengthCommand(type, key).flat());
  const sampled: SizedKey<Key>[] = [];
  for (const [at, each] of counted.entries()) {
    const length = optionalNumber(unlessDenied(lengths[at])) ?? Infinity;
    if (each.type === "string") each.bytes = length;
    else if (length > MAX.elements) each.bytes = Infinity;
    else if (Number.isNaN(each.bytes)) each.bytes = length * GUESSED_ELEMENT_BYTES;
    else if (length > Number(SAMPLES) && each.bytes <= MAX.bytes) sampled.push(each);
  }
  for (const batch of inBatches(sampled, Infinity, MEASURED_AT_ONCE, ({ bytes }) => bytes)) {
    const sizes = await askEach(call, batch, ({ key }) => ["MEMORY", "USAGE", key, "SAMPLES", "0"]);
    for (const [at, each] of batch.entries()) each.bytes = optionalNumber(sizes[at]) ?? each.bytes;
  }
  for (const each of keys) {
    // A module's type has no length to go by.
    if (Number.isNaN(each.bytes)) each.bytes = 64 * KB;
    if (each.bytes > (each.type === "string" ? MAX.stringBytes : MAX.bytes)) each.bytes = Infinity;
  }
}

/** A hash of any size can be read if only some of its fields are wanted, and those are small. */
async function measureFields<Key extends Arg>(
  call: RedisCall,
  hashes: SizedKey<Key>[],
  fields: string[],
): Promise<void> {
  const wanted = hashes.flatMap(({ key }) => fields.map((field): Command => ["HSTRLEN", key, field]));
  const lengths = groupsOf(await askEach(call, wanted, (command) => command), fields.length);
  for (const [at, hash] of hashes.entries()) {
    const bytes = sumOf(lengths[at] ?? [], (length) => optionalNumber(unlessDenied(length)) ?? Infinity);
    hash.bytes = bytes <= MAX.stringBytes ? bytes : Infinity;
  }
}

/** The type and size of each key. Small keys of one type cost one command each. */
export async function sizeKeys<Key extends Arg>(
  call: RedisCall,
  keys: Key[],
  guess: TypeGuess,
  fields: string[] | undefined,
): Promise<SizedKey<Key>[]> {
  const { memoryUsage } = await featuresOf(call, keys[0] ?? "");
  const sizes = memoryUsage ? await askEach(call, keys, (key) => ["MEMORY", "USAGE", key, "SAMPLES", SAMPLES]) : [];
  const guessed = guess.count >= KEYS_OF_ONE_TYPE && !guess.isMixed ? guess.type : undefined;
  const untyped: SizedKey<Key>[] = [];
  const sized = keys.map((key, at) => {
    const size = sizes[at];
    const bytes = typeof size === "string" ? Number(size) : size === null ? 0 : Number.NaN;
    const isGuessed = guessed !== undefined && bytes <= SMALL_BYTES;
    const each = { key, type: size === null ? "none" : (guessed ?? ""), bytes, isGuessed };
    if (size !== null && !isGuessed) untyped.push(each);
    return each;
  });
  const types = await askEach(call, untyped, ({ key }) => ["TYPE", key]);
  for (const [at, each] of untyped.entries()) {
    each.type = String(unlessDenied(types[at]) ?? "unknown");
    if (each.type !== "none") noteType(guess, each.type);
  }
  const isKnown = ({ type, bytes }: SizedKey<Key>): boolean =>
    bytes <= (type === "string" ? MAX.stringBytes : SMALL_BYTES);
  await measure(
    call,
    untyped.filter((each) => !isKnown(each)),
  );
  if (fields)
    await measureFields(
      call,
      untyped.filter(({ type, bytes }) => type === "hash" && bytes === Infinity),
      fields,
    );
  return sized;
}
