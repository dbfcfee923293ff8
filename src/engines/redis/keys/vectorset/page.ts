import { Failure } from "../../../../core/failure.ts";
import type { Shown } from "../../../../core/values/pieces.ts";
import type { Arg } from "../../command.ts";
import { codeOf, must } from "../../errors.ts";
import { arrayOf, buffersOf, optionalNumber, showScore } from "../../replies.ts";
import { addWhile } from "../paging/page.ts";
import { askOne, type CollectionReading, NO_ELEMENT, type Slice } from "../paging/reading.ts";
import { nameForCursor } from "../paging/text.ts";

/** A cursor holds this much of an element's name. */
const NAME_START_BYTES = 96;

/** The names of the elements, in byte order. */
export async function readVectorSet(reading: CollectionReading): Promise<Slice> {
  const { key, page, from } = reading;
  const value: Shown[] = [];
  const add = (name: Buffer): boolean => page.append(value, name);
  const start = from?.[2] ? reading.masks.recall(from[2]) : Buffer.from(from?.[0] ?? "", "base64url");
  if (!start)
    throw new Failure(
      "conflict",
      "The cursor stands at a masked name, and is from another run.",
      "Start again without cursor.",
    );
  const skip = Number(from?.[1] ?? 0);
  const count = Math.min(page.wanted(), 1_000);
  const lowest = start.length > 0 ? Buffer.concat([Buffer.from("["), start]) : "-";
  const [range, size] = await reading.ask([
    ["VRANGE", key, lowest, "+", String(skip + count + 1)],
    ["VDIM", key],
  ]);
  const dimensions = optionalNumber(size);
  if (codeOf(range) === "UNKNOWN_COMMAND") {
    addWhile(buffersOf(await askOne(reading, ["VRANDMEMBER", key, String(count)])), add);
    const sample = value.length < (await reading.length) && {
      degraded: true,
      hint: "Before Redis 8.4 only a sample can be read.",
    };
    return { shown: { dimensions, value, ...sample } };
  }
  const names = buffersOf(range);
  const end = skip + addWhile(names.slice(skip, skip + count), add);
  const following = names[end];
  if (!following) return { shown: { dimensions, value } };
  const nextStart = nameForCursor(reading, following, NAME_START_BYTES);
  const isRemembered = nextStart.length < Math.min(following.length, NAME_START_BYTES) || nextStart.compare(start) < 0;
  // Long names that start alike are told apart by counting.
  const alike = names.slice(0, end).filter((name) => name.compare(nextStart) >= 0);
  const next = isRemembered
    ? ["", 0, reading.masks.remember(following)]
    : [nextStart.toString("base64url"), alike.length];
  return { shown: { dimensions, value }, next };
}

export async function readVector({ ask, key, masks }: CollectionReading, element: Arg): Promise<Slice> {
  const [vector, attributes] = await ask([
    ["VEMB", key, element],
    ["VGETATTR", key, element],
  ]);
  if (!must(vector)) return NO_ELEMENT;
  const shown = attributes instanceof Buffer ? masks.show(attributes).shown : undefined;
  return { shown: { value: { attributes: shown, vector: arrayOf(vector).map(showScore) } } };
}
