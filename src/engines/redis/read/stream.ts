import type { Reply } from "../../../core/tool.ts";
import { sumOf } from "../../../core/totals.ts";
import type { Resp } from "../command.ts";
import { ReplyTooLarge } from "../errors.ts";
import { groupsOf, type Shown } from "../replies.ts";
import { createFields, labelOf } from "./fields.ts";
import { addWhile, type Page } from "./page.ts";
import { type CollectionReading, fetchRun, type Slice, stepOf } from "./reading.ts";

const ENTRY_BYTES = 110;
/** What a field needs at least, when an entry is cut to fit. */
const LEAST_FIELD_BYTES = 50;

/** Servers before 6.2 have no exclusive ranges. Undefined past either end. */
function neighbourOf(id: string, direction: bigint): string | undefined {
  const [time = 0n, sequence = 0n] = id.split("-").map(BigInt);
  const moved = (time << 64n) + sequence + direction;
  return moved > 0n && moved < 1n << 128n ? `${moved >> 64n}-${BigInt.asUintN(64, moved)}` : undefined;
}

function entryOf(page: Page, [entryId, content]: Resp[]): Reply | undefined {
  const id = String(entryId);
  const all = groupsOf(content as Buffer[], 2).map(([name, value]) => ({
    ...labelOf(name as Buffer),
    value: value as Buffer,
  }));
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
    kept.map(({ value }) => value),
    overhead + (extras ? ENTRY_BYTES : id.length + 22),
    { id },
  );
  if (!values) return undefined;
  const fields = createFields(true);
  for (const [at, { label }] of kept.entries()) fields.set(label, values[at] as Shown);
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
    const run = await fetchRun(reading, stepOf(reading) + 1, (count) => [
      name,
      key,
      first,
      only ?? end,
      "COUNT",
      `${count}`,
    ]);
    if (run instanceof ReplyTooLarge) {
      const id: string | undefined = /\r\n(\d+-\d+)\r\n/.exec(run.start)?.[1];
      if (!id) throw run;
      if (!page.leaveOut({ id })) break;
      next = neighbourOf(id, direction);
      continue;
    }
    const entries = run.items as Resp[][];
    const taken = addWhile(entries, (entry) => {
      const shown = entryOf(page, entry);
      return shown && value.push(shown);
    });
    if (taken < entries.length) return { shown: { value }, next: [String(entries[taken]?.[0])] };
    next = entries.length < run.asked ? undefined : neighbourOf(String(entries.at(-1)?.[0]), direction);
  }
  return { shown: { value }, next: next ? [next] : undefined };
}
