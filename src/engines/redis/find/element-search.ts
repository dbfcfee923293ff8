import type { Reply } from "../../../core/dialect.ts";
import { KB } from "../../../core/format.ts";
import { sumOf } from "../../../core/totals.ts";
import { type StoredTree, Subject } from "../../../core/values/filter/subject.ts";
import type { Tally } from "../../../core/values/filter/tally.ts";
import { groupsOf } from "../batches.ts";
import type { Arg, Command, Resp } from "../command.ts";
import { ask, type RedisCall, stampOf } from "../dialect.ts";
import { ReplyTooLarge } from "../errors.ts";
import { lengthCommand } from "../keys/index.ts";
import { staleCursor } from "../keys/paging/scan.ts";
import { SeenNames } from "../read/seen-names.ts";
import { buffersOf, optionalNumber, scanStepOf, show, showScore, streamEntriesOf } from "../replies.ts";
import { idAfter } from "../stream-id.ts";
import { mapOf } from "./key-reader.ts";
import type { ValueSearch } from "./search.ts";

/** One step keeps Redis for a millisecond or two. */
const STEP = { elements: 1_000, bytes: 512 * KB, firstElements: 16, growth: 8 };
const MAX_LABEL_CHARS = 120;

type SearchedElement = {
  stored: StoredTree;
  bytes: number;
  /** What a scan could give twice. */
  identity?: Buffer;
  field?: Buffer;
  label: Reply;
};

/** How to go through one type. A place is a cursor, an index or an id. `next` is absent at the end. */
type Walk = {
  start: string;
  /** How many items of a reply are one element. */
  itemsEach: number;
  command(key: Arg, place: string, count: string): Command;
  step(reply: Resp | undefined, place: string, count: number): { elements: SearchedElement[]; next?: string };
  /** The place after an element that is too large to fetch. It throws the error again if that cannot be told. */
  placeAfter(cut: ReplyTooLarge, place: string): string | undefined;
};

function scanWalk(name: string, size: number, elementOf: (first: Buffer, second: Buffer) => SearchedElement): Walk {
  return {
    start: "0",
    itemsEach: size,
    command: (key, place, count) => [name, key, place, "COUNT", count],
    step(reply) {
      const { next, items } = scanStepOf(reply);
      const elements = groupsOf(items, size).flatMap(([first, second = first]) =>
        first && second ? elementOf(first, second) : [],
      );
      return { elements, next: next === "0" ? undefined : next };
    },
    placeAfter(cut) {
      const next = cut.partial?.cursor;
      if (next === undefined) throw cut;
      return next === "0" ? undefined : next;
    },
  };
}

const memberOf = (member: Buffer, label: Reply): SearchedElement => ({
  stored: member,
  bytes: member.length,
  identity: member,
  label,
});

const WALKS: Record<string, Walk> = {
  hash: scanWalk("HSCAN", 2, (field, value) => ({
    stored: value,
    bytes: field.length + value.length,
    identity: field,
    field,
    label: {},
  })),
  set: scanWalk("SSCAN", 1, (member) => memberOf(member, {})),
  zset: scanWalk("ZSCAN", 2, (member, score) => memberOf(member, { score: showScore(score) })),
  list: {
    itemsEach: 1,
    start: "0",
    command: (key, place, count) => ["LRANGE", key, place, String(Number(place) + Number(count) - 1)],
    step(reply, place, count) {
      const elements = buffersOf(reply).map((item, at) => ({
        stored: item,
        bytes: item.length,
        label: { index: Number(place) + at },
      }));
      return { elements, next: elements.length < count ? undefined : String(Number(place) + count) };
    },
    placeAfter: (_, place) => String(Number(place) + 1),
  },
  stream: {
    itemsEach: 1,
    start: "-",
    command: (key, place, count) => ["XRANGE", key, place, "+", "COUNT", count],
    step(reply, _, count) {
      const entries = streamEntriesOf(reply);
      const elements = entries.map(({ id, fields }) => ({
        stored: mapOf(fields),
        bytes: sumOf(fields, ([name, value]) => name.length + value.length),
        label: { id },
      }));
      const last = entries[count - 1];
      return { elements, next: last && idAfter(last.id) };
    },
    placeAfter(cut) {
      const id = cut.partial?.nextName?.toString();
      if (!id) throw cut;
      return idAfter(id);
    },
  },
};

/** The elements of one collection. Undefined for any other type. `showsValue` puts the start of each in its row. */
export function elementSearch(key: Arg, type: string, tally: Tally, showsValue: boolean): ValueSearch | undefined {
  const walk = WALKS[type];
  if (!walk) return undefined;
  const seen = new SeenNames();
  let place: string | undefined = walk.start;
  let count = STEP.firstElements;
  let stamp: string | undefined;

  function add({ masks }: RedisCall, { stored, identity, field, label }: SearchedElement): void {
    if (identity && !seen.isNew(identity)) return;
    const names = [key, field];
    tally.add(new Subject(stored, names, masks), () => {
      const start =
        showsValue &&
        stored instanceof Buffer &&
        masks.show(stored, names, { decode: true, maxChars: MAX_LABEL_CHARS });
      const value = start && { value: start.shown, truncated: start.used < start.length || undefined };
      return { ...label, field: field && show(field), ...value };
    });
  }

  async function step(
    call: RedisCall,
    { command, step: stepOf, placeAfter, itemsEach }: Walk,
    from: string,
  ): Promise<void> {
    try {
      const [reply] = await ask(call, [command(key, from, String(count))], { alone: count === 1 });
      const { elements, next } = stepOf(reply, from, count);
      for (const element of elements) add(call, element);
      const fitting = (STEP.bytes * elements.length) / sumOf(elements, ({ bytes }) => bytes) || Infinity;
      count = Math.ceil(Math.min(STEP.elements, STEP.growth * count, fitting));
      place = next;
    } catch (error) {
      if (!(error instanceof ReplyTooLarge)) throw error;
      if (count > 1) count = Math.ceil(count / 16);
      else {
        place = placeAfter(error, from);
        // Even the smallest step of a scan can hold a few elements, which go unread with the large one.
        const lost = type === "stream" ? 1 : Math.ceil((error.partial?.count ?? 1) / itemsEach);
        for (let left = lost; left > 0; left--) tally.add(undefined, () => ({ key: show(key) }));
      }
    }
  }

  return {
    async advance(call, goesOn) {
      const [size, memory] = await ask(call, [...lengthCommand(type, key), ["MEMORY", "USAGE", key]]);
      const length = optionalNumber(size);
      if (!stamp)
        count = Math.ceil(Math.min(count, (STEP.bytes * Number(length)) / Number(optionalNumber(memory)) || 1));
      stamp ??= await stampOf(call, { key });
      while (place !== undefined) {
        await step(call, walk, place);
        call.progress(tally.scanned, Math.max(length ?? 0, tally.scanned));
        if (!goesOn()) break;
      }
      if (stamp !== (await stampOf(call, { key }))) throw staleCursor();
      return place === undefined;
    },
  };
}
