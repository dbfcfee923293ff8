import type { Reply } from "../../../../core/dialect.ts";
import { sumOf } from "../../../../core/totals.ts";
import type { Arg } from "../../command.ts";
import { type StreamEntry, streamEntriesOf, stringOf } from "../../replies.ts";
import { neighbourOf } from "../../stream-id.ts";
import { createFields, fieldLabelOf } from "../paging/fields.ts";
import { addWhile, type StoredValue } from "../paging/page.ts";
import {
  askWhole,
  type CollectionReading,
  fetchRange,
  NO_ELEMENT,
  requireForm,
  type Slice,
  stepOf,
} from "../paging/reading.ts";
import { showWhole } from "../paging/whole.ts";

const ENTRY_BYTES = 110;
/** What a field needs at least, when an entry is cut to fit. */
const LEAST_FIELD_BYTES = 50;

function entryOf({ page, masks }: CollectionReading, { id, fields: stored }: StreamEntry): Reply | undefined {
  const all = stored.map(([name, value]) => ({ ...fieldLabelOf(masks, name), name, value }));
  let room = page.room() - 2 * ENTRY_BYTES;
  const kept = all.filter(({ isCut, bytes, value }) => {
    room -= isCut ? 0 : bytes + 20 + Math.min(value.length + 3, LEAST_FIELD_BYTES);
    // Only the first entry of a page loses fields for lack of room. A later one waits for the next page.
    return !isCut && (room >= 0 || page.count() > 0);
  });
  const names = new Set(kept.map(({ label }) => label));
  const overhead = sumOf(kept, ({ bytes }) => bytes + (names.size < kept.length ? 20 : 0));
  const extras = names.size < all.length || kept.some(({ label }) => typeof label !== "string");
  const values = page.add(
    kept.map(({ name, value }): StoredValue => [name, value]),
    overhead + (extras ? ENTRY_BYTES : id.length + 22),
    { id },
  );
  if (!values) return undefined;
  const fields = createFields(true);
  for (const [at, { label }] of kept.entries()) fields.set(label, values[at] ?? "");
  return { id, ...fields.under("fields"), omitted: all.length - kept.length || undefined };
}

/** `only` reads just the entry with that ID. */
export async function readStream(reading: CollectionReading, only?: string): Promise<Slice> {
  const { key, page, view, from } = reading;
  const [name, start, end, direction] = view.reverse ? ["XREVRANGE", "+", "-", -1n] : ["XRANGE", "-", "+", 1n];
  const value: Reply[] = [];
  let next: string | undefined = from?.[0] ?? only ?? start;
  while (next) {
    const first: string = next;
    // One more than is wanted tells whether the stream ends here.
    const count = stepOf(reading) + 1;
    const run = await fetchRange(reading, [name, key, first, only ?? end, "COUNT", `${count}`], count);
    const entries = streamEntriesOf(run.items);
    const taken = addWhile(entries, (entry) => {
      const shown = entryOf(reading, entry);
      return shown && value.push(shown);
    });
    const waiting = entries[taken];
    if (waiting) return { shown: { value }, next: [waiting.id] };
    if (run.isLast) break;
    const id = stringOf(run.cut?.isBlocked ? run.cut.name : entries.at(-1)?.id);
    if (run.cut?.isBlocked && !page.leaveOut({ id })) return { shown: { value }, next: [id] };
    next = neighbourOf(id, direction);
  }
  return { shown: { value } };
}

const FIELD = /^(\d+-\d+)(?: (.*))?$/s;

/** One entry by its ID, or one of its values by the ID, a space and the field's name. */
export async function readEntry(reading: CollectionReading, field: Arg): Promise<Slice> {
  const { key, page } = reading;
  const [, id = "", name] =
    FIELD.exec(requireForm(field, FIELD, "an entry ID, alone or with a space and a field's name")) ?? [];
  if (name === undefined) {
    const { shown } = await readStream(reading, id);
    return page.count() > 0 ? { shown } : NO_ELEMENT;
  }
  const wanted = Buffer.from(field).subarray(id.length + 1);
  const [entry] = streamEntriesOf(await askWhole(reading, ["XRANGE", key, id, id]));
  const [, stored] = entry?.fields.find(([each]) => each.equals(wanted)) ?? [];
  return stored ? showWhole(reading, stored, [key, wanted]) : NO_ELEMENT;
}
