import { Failure, invalid } from "../../../core/failure.ts";
import { topOf } from "../../../core/totals.ts";
import { ask, type RedisCall, serverOf } from "../dialect.ts";
import { MAX_STEP } from "../keys/paging/scan.ts";
import { isFinished, pagesOf, startKeyspaceScan } from "../read/keyspace-scan.ts";
import { walkKeys } from "../read/walk-keys.ts";
import type { QueueKind } from "./kinds.ts";
import { LIBRARIES, libraryOf } from "./libraries/index.ts";
import type { Library } from "./library.ts";
import { weighList } from "./list.ts";
import type { Queue } from "./queue.ts";
import type { QueueReader } from "./reader.ts";
import { type Bytes, toBuffer, toBytes, toText } from "./stored-values.ts";
import { weighStream } from "./stream/read.ts";

const MAX_OF_A_KIND = 100;
/** Candidates are checked after the scan, or whenever this many have gathered. */
const CHUNK = 2_000;
const MAX_NAME_BYTES = 1_024;
const NAME_SEARCH_MS = 5_000;
const ANY_MARKER = new RegExp(LIBRARIES.map(({ marker }) => marker.source).join("|"), "s");
const QUEUE_WORDS = /queue|celery|jobs|tasks/i;

type QueueSearch = { call: RedisCall; reader: QueueReader };
type WeighedQueue = { queue: Queue; weight: number };

/** A key that this server or user cannot read counts as no queue. */
function orNone<T>(reading: Promise<T[]>): Promise<T[]> {
  return reading.catch((error) => {
    if (error instanceof Failure && error.code === "server_error") return [];
    throw error;
  });
}

function distinct(queues: Queue[]): Queue[] {
  return [...new Map(queues.map((queue) => [`${queue.kind} ${queue.key}`, queue])).values()];
}

async function queuesAt(reader: QueueReader, markersOf: (library: Library) => Bytes[]): Promise<Queue[]> {
  const finds = LIBRARIES.flatMap((library) =>
    [...new Set(markersOf(library))]
      .filter((key) => library.marker.test(key))
      .map((key) => orNone(library.find(reader, key))),
  );
  return distinct(
    (await Promise.all(finds)).flat().filter(({ key }) => reader.isInside(key) || reader.isInside(`${key}:`)),
  );
}

function guessed({ settings }: RedisCall, library: Library, given: Bytes): Bytes[] {
  return ["", ...settings["redis.key-prefix"].map(toBytes)].flatMap((start) => library.guessMarkers(start, given));
}

async function scanMarkers(
  { call, reader }: QueueSearch,
  milliseconds: number,
): Promise<{ queues: Queue[]; markers: Bytes[]; isComplete: boolean }> {
  const deadline = performance.now() + milliseconds;
  const scan = await startKeyspaceScan(call, "*");
  const queues: Queue[][] = [];
  const markers: Bytes[] = [];
  const namesOf = async (keys: Buffer[]): Promise<Bytes[]> =>
    keys
      .flatMap((key) => (key.length > MAX_NAME_BYTES ? [] : key.toString("latin1")))
      .filter((key) => ANY_MARKER.test(key));
  for await (const page of pagesOf(call, scan, () => performance.now() < deadline, namesOf)) {
    if (markers.push(...page) < CHUNK) continue;
    const chunk = markers.splice(0);
    queues.push(await queuesAt(reader, () => chunk));
  }
  return { queues: queues.flat(), markers, isComplete: isFinished(scan) };
}

function plainQueue(kind: "stream" | "list", key: Bytes): Queue {
  return { kind, key, name: key, prefix: "" };
}

/** How bad a queue looks at a glance. Undefined for a stream or list that is not worth showing. */
async function weightOf(queue: Queue, reader: QueueReader): Promise<number | undefined> {
  const library = libraryOf(queue.kind);
  if (!library) return (queue.kind === "stream" ? weighStream : weighList)(queue.key, reader);
  const { waiting, prioritized = 0, active = 0, retry = 0, failed = 0 } = await library.count(queue, reader);
  // Work that nobody has started comes first, and old failures last.
  return (waiting + prioritized) * (active === 0 ? 1e6 : 1) + active + (retry + failed) / 1e6;
}

async function weigh(queues: Queue[], reader: QueueReader): Promise<WeighedQueue[]> {
  const weighed = queues.map((queue) =>
    orNone(weightOf(queue, reader).then((weight) => (weight === undefined ? [] : [{ queue, weight }]))),
  );
  return (await Promise.all(weighed)).flat();
}

async function scanType({ call, reader }: QueueSearch, kind: "stream" | "list", milliseconds: number) {
  const waiting: Queue[] = [];
  let worst: WeighedQueue[] = [];
  const rest = await walkKeys(call, undefined, {
    pattern: "*",
    type: kind,
    milliseconds,
    wanted: () => MAX_STEP,
    async take(keys) {
      // Only its name tells that a list is a queue.
      const names = keys.map(toBytes).filter((key) => kind === "stream" || QUEUE_WORDS.test(key));
      if (waiting.push(...names.map((key) => plainQueue(kind, key))) >= CHUNK)
        worst = topOf([...worst, ...(await weigh(waiting.splice(0), reader))], CHUNK, ({ weight }) => weight);
      return keys.length;
    },
  });
  return { worst, waiting, isComplete: rest === undefined };
}

function worstOf(weighed: WeighedQueue[]): Queue[] {
  return distinct(topOf(weighed, MAX_OF_A_KIND, ({ weight }) => weight).map(({ queue }) => queue));
}

/** Scans for each library's markers, for streams, and for lists that are named like a queue and hold a backlog. */
export async function discoverQueues(
  search: QueueSearch,
  milliseconds: number,
): Promise<{ queues: Queue[]; isComplete: boolean }> {
  const { call, reader } = search;
  const types = (await serverOf(call)).streams ? (["stream", "list"] as const) : (["list"] as const);
  const [marked, ...scans] = await Promise.all([
    scanMarkers(search, milliseconds),
    ...types.map((kind) => scanType(search, kind, milliseconds)),
  ]);
  const isScanned = [marked, ...scans].every(({ isComplete }) => isComplete);
  const [found, ...plain] = await Promise.all([
    // A scan that was cut short may have missed even the usual markers.
    queuesAt(reader, (library) => [...marked.markers, ...(marked.isComplete ? [] : guessed(call, library, ""))]),
    ...scans.map(async ({ worst, waiting }) => [...worst, ...(await weigh(waiting, reader))]),
  ]);
  const owners = distinct([...marked.queues, ...found]);
  const byKind = [...Map.groupBy(owners, ({ kind }) => kind).values()];
  const ofLibraries = await Promise.all(
    byKind.map(async (own) => (own.length > MAX_OF_A_KIND ? worstOf(await weigh(own, reader)) : own)),
  );
  const byKey = Map.groupBy(owners, ({ key }) => key);
  const unowned = plain.map((weighed) => weighed.filter(({ queue }) => !isOwned(queue.key, byKey)));
  return {
    queues: [...ofLibraries, ...unowned.map(worstOf)].flat(),
    isComplete: isScanned && [...byKind, ...unowned].every(({ length }) => length <= MAX_OF_A_KIND),
  };
}

function isKeyOf(queue: Queue, key: Bytes): boolean {
  return key.startsWith(queue.prefix) && (queue.key === key || Boolean(libraryOf(queue.kind)?.owns(queue, key)));
}

/** A library's lists and streams are named like their queue, or like that and a suffix. */
function isOwned(key: Bytes, owners: Map<Bytes, Queue[]>): boolean {
  const ends = [...key.slice(0, MAX_NAME_BYTES).matchAll(/\W|$/g)].map(({ index }) => index);
  return ends.some((end) => owners.get(key.slice(0, end))?.some((owner) => isKeyOf(owner, key)));
}

/** The queues that `given` names: by a key, or else by the application's name for them. */
function named(queues: Queue[], given: Bytes, kind?: QueueKind): Queue[] {
  const ofKind = queues.filter((queue) => kind === undefined || queue.kind === kind);
  const isName = ({ name }: Queue): boolean => name === given || name === `{${given}}`;
  const exact = ofKind.filter(({ key, name }) => key === given && key !== name);
  // Celery's key is its bare name, which other libraries' queues may share.
  return exact.length > 0 ? exact : ofKind.filter((queue) => isName(queue) || isKeyOf(queue, given));
}

/** Takes a stream, a list, or a library's queue by its name or any of its keys. Gives undefined if there is none. */
export async function identify(search: QueueSearch, given: Bytes, kind?: QueueKind): Promise<Queue | undefined> {
  const { call, reader } = search;
  const [type = "none", usual] = await Promise.all([
    reader.text("TYPE", given),
    queuesAt(reader, (library) => (kind === undefined || library.kind === kind ? guessed(call, library, given) : [])),
  ]);
  let queues = named(usual, given, kind);
  const isPlain =
    (type === "stream" || type === "list") &&
    (kind === type || (!kind && !queues.some((queue) => isKeyOf(queue, given))));
  if (isPlain) return plainQueue(type, given);
  if (queues.length === 0 && kind !== "stream" && kind !== "list") {
    const scanning = scanMarkers(search, NAME_SEARCH_MS).then(async ({ queues: found, markers }) => [
      ...found,
      ...(await queuesAt(reader, () => markers)),
    ]);
    queues = named(distinct(await orNone(scanning)), given, kind);
  }
  if (queues.length > 1) {
    const choices = queues.slice(0, 20).map(({ key, kind: own }) => ({ key: toText(key), kind: own }));
    throw new Failure(
      "invalid_arguments",
      "Several queues have that name.",
      "Call again with the key and kind of one.",
      { queues: choices },
    );
  }
  if (queues[0]) return queues[0];
  // Sent only so that the guard refuses it, with its usual message.
  if (!reader.isInside(given)) await ask(call, [["TYPE", toBuffer(given)]]);
  if (type === "none") return undefined;
  throw invalid(
    `That key is a ${type}, and no ${kind ?? "stream, list or library's"} queue.`,
    "Call redis_inspect_queue without key to find the queues.",
  );
}
