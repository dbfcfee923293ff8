import type { Reply } from "../../../../core/dialect.ts";
import type { Arg } from "../../command.ts";
import { arrayOf, bufferOf, showInteger, stringOf } from "../../replies.ts";
import { addWhile } from "../paging/page.ts";
import { type CollectionReading, fetchRange, requireForm, type Slice, stepOf } from "../paging/reading.ts";
import { readStored } from "../paging/whole.ts";

const LAST_INDEX = 2n ** 64n - 2n;

/** The filled places of a sparse array. */
export async function readArray(reading: CollectionReading): Promise<Slice> {
  const { key, page, from } = reading;
  const value: Reply[] = [];
  let next = BigInt(from?.[0] ?? 0);
  while (next <= LAST_INDEX) {
    const count = stepOf(reading) + 1;
    const run = await fetchRange(reading, ["ARSCAN", key, `${next}`, `${LAST_INDEX}`, "LIMIT", `${count}`], count);
    const items = run.items
      .map(arrayOf)
      .map(([place, stored]) => ({ place: stringOf(place), stored: bufferOf(stored) }));
    const taken = addWhile(items, ({ place, stored }) => {
      const index = showInteger(place);
      const shown = page.add([[undefined, stored]], 22 + place.length, { index });
      return shown && value.push({ index, value: shown[0] });
    });
    const waiting = items[taken];
    if (waiting) return { shown: { value }, next: [waiting.place] };
    if (run.isLast) break;
    const last = stringOf(run.cut?.isBlocked ? run.cut.name : items.at(-1)?.place);
    if (run.cut?.isBlocked && !page.leaveOut({ index: showInteger(last) })) return { shown: { value }, next: [last] };
    next = BigInt(last) + 1n;
  }
  return { shown: { value } };
}

export function readArrayElement(reading: CollectionReading, field: Arg): Promise<Slice> {
  return readStored(reading, ["ARGET", reading.key, requireForm(field, /^\d+$/, "an index")]);
}
