import { invalid } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Arg } from "../command.ts";
import { decodeCursor, NO_CURSOR, paging } from "../cursor.ts";
import { ask, type RedisCall, typeOf } from "../dialect.ts";
import { JSON_TYPE, lengthCommand } from "../keys/index.ts";
import { numberOf, optionalNumber, ttlSeconds } from "../replies.ts";
import { ELEMENT_READERS } from "./element.ts";
import { readList } from "./list.ts";
import { readArray, readVectorSet } from "./newer-types.ts";
import { createPage } from "./page.ts";
import type { CollectionReading, Reading, Slice, View } from "./reading.ts";
import { readSortedSet } from "./sorted-set.ts";
import { readStream } from "./stream.ts";
import { readString } from "./text.ts";
import { readHash, readMatchingMembers, readSet } from "./unordered.ts";

const PAGE_READERS: Record<string, (reading: CollectionReading) => Promise<Slice>> = {
  hash: readHash,
  set: readSet,
  list: readList,
  zset: (reading) => (reading.view.match ? readMatchingMembers(reading) : readSortedSet(reading)),
  stream: (reading) => readStream(reading),
  vectorset: readVectorSet,
  array: readArray,
};

/** Where the server cannot size a key, the first step is small. */
const GUESSED_ELEMENT_BYTES = 2_000;
const HINTS = {
  more: "Call again with cursor set to next_cursor for more.",
  opaque: "Read this type with its own commands, through redis_query.",
};
const NO_KEY = { exists: false, type: "none", next_cursor: NO_CURSOR, finished: true };

/** What `field` must be to page through one stored value of a collection. */
const TEXT_FIELDS: Record<string, string> = {
  hash: "its name, if that is text",
  list: "its index",
  array: "its index",
  stream: "the entry's ID, a space and the field's name",
};

function cutHint(type: string): string {
  const way = TEXT_FIELDS[type]
    ? `To read one whole, set field to ${TEXT_FIELDS[type]}.`
    : "Only the operator can raise max-value-chars.";
  return `The elements under truncated are cut. ${way}`;
}

/** An option that would be ignored is an error, since the result would seem to answer it. */
function checkView(type: string, { reverse, match, field, path, decode }: View): void {
  const isText =
    type === "string" || (field !== undefined && type in TEXT_FIELDS && (type !== "stream" || field.includes(" ")));
  const misfits = [
    reverse &&
      (match || !["list", "zset", "stream"].includes(type)) &&
      "reverse is for a list, zset or stream, without match",
    match &&
      (field !== undefined || !["hash", "set", "zset"].includes(type)) &&
      "match is for a hash, set or zset, without field",
    field !== undefined && !(type in ELEMENT_READERS) && "field is for an element of a collection",
    decode && !isText && "decode is for a string, or for one value that field names",
    path !== undefined &&
      !isText &&
      type !== JSON_TYPE &&
      "path is for JSON in a string, or in one value that field names",
  ];
  const misfit = misfits.find(Boolean);
  if (misfit) throw invalid(`The key holds a ${type}, and ${misfit}.`);
}

async function readOther(reading: Reading, type: string): Promise<Slice | undefined> {
  const { call, key, view, room, from } = reading;
  const [pttl, memory, size] = await ask(call, [["PTTL", key], ["MEMORY", "USAGE", key], ...lengthCommand(type, key)]);
  if (pttl === "-2") return undefined;
  const readPage = PAGE_READERS[type];
  if (!readPage) {
    const slice = type === JSON_TYPE ? await (await import("../json/document.ts")).readDocument(reading) : undefined;
    const shown = slice?.shown ?? { value: null, degraded: true, hint: HINTS.opaque };
    return { shown: { ttl_seconds: ttlSeconds(pttl), ...shown }, next: slice?.next };
  }

  const length = numberOf(size);
  const limit = Math.min(view.count ?? Infinity, call.settings["redis.max-list-values"]);
  const page = createPage(limit, call.settings["redis.max-value-chars"], room);
  const elementBytes = Math.max(1, (optionalNumber(memory) ?? GUESSED_ELEMENT_BYTES * length) / Math.max(length, 1));
  const head = { length, ttl_seconds: ttlSeconds(pttl) };
  if (view.field !== undefined) {
    const slice = await ELEMENT_READERS[type]?.({ ...reading, page, length, elementBytes }, view.field);
    const marks = page.marks();
    return {
      shown: { ...head, ...slice?.shown, ...marks, ...(marks.truncated ? { hint: cutHint(type) } : {}) },
      next: slice?.next,
    };
  }

  // The cursor starts with the count of elements shown so far.
  const { shown, next } = await readPage({ ...reading, from: from?.slice(1), page, length, elementBytes });
  const seen = Number(from?.[0] ?? 0) + page.count();
  const marks = page.marks();
  const omitted = shown.omitted ?? (next && !view.match ? Math.max(length - seen, 1) : undefined);
  const hint = shown.hint ?? (marks.truncated ? cutHint(type) : undefined);
  return { shown: { ...head, ...shown, ...marks, omitted, hint }, next: next && [seen, ...next] };
}

/** One bounded page of a key of any type. `room` is the bytes that its value may take. */
export async function readValue(call: RedisCall, key: Arg, view: View, room: number): Promise<Reply> {
  const type = await typeOf(call, key);
  if (type === "none") return NO_KEY;
  checkView(type, view);
  const job = [
    call.scope.db,
    key,
    type,
    view.reverse || null,
    view.match || null,
    view.field,
    view.path,
    view.decode || null,
  ];
  const reading: Reading = { call, key, view, room, from: decodeCursor(job, view.cursor) };
  const slice = await (type === "string" ? readString(reading) : readOther(reading, type));
  if (!slice) return NO_KEY;
  const hint = slice.shown.hint ?? (slice.next && HINTS.more);
  return { exists: true, type, ...slice.shown, ...paging(job, slice.next), hint };
}
