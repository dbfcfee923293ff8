import { invalid } from "../../../../core/failure.ts";
import { KB, MB } from "../../../../core/format.ts";
import { segmentsOf } from "../../../../core/values/exact-json.ts";
import type { Resp } from "../../command.ts";
import { arrayOf, buffersOf, numberOf, optionalBuffer, ttlSeconds } from "../../replies.ts";
import {
  MAX_NAME_CHARS,
  MAX_NAMES_IN_PAGE,
  NO_MEMBER,
  namesShown,
  outlineOf,
  showMember,
} from "../paging/json-member.ts";
import { askOne, askWhole, type KeySource, type Reading, requireWholeFits, type Slice } from "../paging/reading.ts";
import { pageThrough } from "../paging/text.ts";

/** The module spells a document out at each read, which is far slower than copying a string. */
const MAX_DOCUMENT_BYTES = MB;
/** One this small is read whole for any path, which saves a round trip for each level. */
const SMALL_DOCUMENT_BYTES = 256 * KB;
/** The module lists all names or none. */
const MAX_LISTED_NAMES = 20_000;

/** A place in a RedisJSON document, as the module's own path. `type` is absent if nothing is there yet. */
type DocumentPlace = { path: string; type?: string; parentType?: string; parentPath?: string };

/** A JSON Pointer does not say whether `0` is an index or a name, so each level is asked for its type. */
export async function findPlace(reading: KeySource, pointer: string): Promise<DocumentPlace> {
  const typeAt = async (path: string): Promise<string | undefined> => {
    const [type] = arrayOf(await askOne(reading, ["JSON.TYPE", reading.key, path]));
    return type ? String(type) : undefined;
  };
  let place: DocumentPlace = { path: "$", type: await typeAt("$") };
  for (const segment of segmentsOf(pointer)) {
    // Versions of the module read escapes differently, so such a name could lead to another member.
    if (JSON.stringify(segment) !== `"${segment}"`) {
      throw invalid(
        "In a RedisJSON document, path cannot hold a quote, backslash or control character.",
        "Use the parent's path.",
      );
    }
    const isIndex = place.type === "array" && /^(0|[1-9]\d{0,9})$/.test(segment);
    const path = `${place.path}[${isIndex ? segment : JSON.stringify(segment)}]`;
    const type = isIndex || place.type === "object" ? await typeAt(path) : undefined;
    place = { path, type, parentType: place.type, parentPath: place.path };
  }
  return place;
}

async function sizeAt(source: KeySource, path: string): Promise<number> {
  const { key } = source;
  const [size] = await source.ask([["JSON.DEBUG", "MEMORY", key, path]]);
  return numberOf(Array.isArray(size) ? size[0] : await askOne(source, ["MEMORY", "USAGE", key]));
}

/** The JSON text at a place that exists, unless it is too large. */
export async function textAt(reading: KeySource, place: DocumentPlace): Promise<Buffer | undefined> {
  const size = await sizeAt(reading, place.path);
  if (place.type === "string") requireWholeFits(size);
  else if (size > MAX_DOCUMENT_BYTES) return undefined;
  // The answer is an array of the one match.
  return optionalBuffer(await askWhole(reading, ["JSON.GET", reading.key, place.path]))?.subarray(1, -1);
}

async function outlineAt(reading: Reading, { path, type = "" }: DocumentPlace): Promise<Slice> {
  const { key, masks, room } = reading;
  const first = async (name: string): Promise<Resp | undefined> => arrayOf(await askOne(reading, [name, key, path]))[0];
  const length = numberOf(await first(type === "object" ? "JSON.OBJLEN" : "JSON.ARRLEN"));
  const names = type === "object" && length <= MAX_LISTED_NAMES ? buffersOf(await first("JSON.OBJKEYS")) : [];
  const skipped = namesShown(reading) ?? 0;
  const lines = names
    .slice(skipped, skipped + MAX_NAMES_IN_PAGE)
    .map((name) => ({ name: masks.show(name, [], { maxChars: MAX_NAME_CHARS }).shown }));
  const { shown, nextNames } = outlineOf(type, length, lines, skipped, room - 300);
  return { shown: { ...shown, degraded: true }, next: nextNames, nextNames };
}

async function readValue(reading: Reading): Promise<Slice> {
  const { key, masks, view, bytes = Infinity } = reading;
  const { path } = view;
  const isWhole = bytes <= (path ? SMALL_DOCUMENT_BYTES : MAX_DOCUMENT_BYTES);
  const place = isWhole ? undefined : await findPlace(reading, path ?? "");
  if (place && !place.type) return NO_MEMBER;
  const text = place
    ? await textAt(reading, place)
    : optionalBuffer(await askWhole(reading, ["JSON.GET", key, "$"]))?.subarray(1, -1);
  if (!text) return place ? outlineAt(reading, place) : NO_MEMBER;
  const marked = masks.mark(text, [key, ...(place ? segmentsOf(path ?? "") : [])]);
  return path === undefined ? pageThrough(reading, marked) : showMember(reading, marked, place ? "" : path);
}

export async function readDocument(reading: Reading): Promise<Slice | undefined> {
  const [slice, pttl] = await Promise.all([readValue(reading), askOne(reading, ["PTTL", reading.key])]);
  return pttl === "-2" ? undefined : { ...slice, shown: { ttl_seconds: ttlSeconds(pttl), ...slice.shown } };
}
