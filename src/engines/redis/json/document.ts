import { invalid } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { segmentsOf } from "../../../core/values/exact-json.ts";
import type { Resp } from "../command.ts";
import { ask } from "../dialect.ts";
import { askOne, askWhole, type Reading, type Slice } from "../read/reading.ts";
import { pageThrough, requireWholeFits } from "../read/text.ts";
import { numberOf, show } from "../replies.ts";
import { NO_MEMBER, OUTLINE_HINT, showMember } from "./member.ts";

/** The module spells a document out at each read, which is far slower than copying a string. */
const MAX_DOCUMENT_BYTES = 1024 * 1024;
const MAX_LISTED_NAMES = 1_000;

/** A place in a RedisJSON document, as the module's own path. `type` is absent if nothing is there yet. */
export type DocumentPlace = { path: string; type?: string; parentType?: string; parentPath?: string };

/** A JSON Pointer does not say whether `0` is an index or a name, so each level is asked for its type. */
export async function findPlace(reading: Pick<Reading, "call" | "key">, pointer: string): Promise<DocumentPlace> {
  const typeAt = async (path: string): Promise<string | undefined> => {
    const [type] = (await askOne(reading, ["JSON.TYPE", reading.key, path])) as Resp[];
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

async function sizeAt({ call, key }: Pick<Reading, "call" | "key">, path: string): Promise<number> {
  const [size] = await ask(call, [["JSON.DEBUG", "MEMORY", key, path]]);
  return numberOf(Array.isArray(size) ? size[0] : await askOne({ call }, ["MEMORY", "USAGE", key]));
}

/** The JSON text at a place that exists, unless it is too large. */
export async function textAt(
  reading: Pick<Reading, "call" | "key">,
  place: DocumentPlace,
): Promise<Buffer | undefined> {
  const size = await sizeAt(reading, place.path);
  if (place.type === "string") requireWholeFits(size);
  else if (size > MAX_DOCUMENT_BYTES) return undefined;
  // The answer is an array of the one match.
  return (await askWhole(reading, ["JSON.GET", reading.key, place.path]))?.subarray(1, -1);
}

async function outlineAt(reading: Reading, { path, type }: DocumentPlace): Promise<Reply> {
  const first = async (name: string): Promise<Resp> =>
    ((await askOne(reading, [name, reading.key, path])) as Resp[])[0] ?? null;
  const length = numberOf(await first(type === "object" ? "JSON.OBJLEN" : "JSON.ARRLEN"));
  const names = type === "object" && length <= MAX_LISTED_NAMES ? ((await first("JSON.OBJKEYS")) as Buffer[]) : [];
  return { type, length, members: names.slice(0, 100).map((name) => ({ name: show(name) })) };
}

export async function readDocument(reading: Reading): Promise<Slice> {
  const place = await findPlace(reading, reading.view.path ?? "");
  if (!place.type) return NO_MEMBER;
  const text = await textAt(reading, place);
  if (!text) return { shown: { outline: await outlineAt(reading, place), degraded: true, hint: OUTLINE_HINT } };
  return reading.view.path === undefined ? pageThrough(reading, text) : showMember(reading, text, "");
}
