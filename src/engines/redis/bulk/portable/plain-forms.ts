import * as v from "valibot";
import { groupsOf } from "../../batches.ts";
import type { Command } from "../../command.ts";
import {
  arrayOf,
  bufferPairsOf,
  buffersOf,
  numberOf,
  optionalBuffer,
  type Shown,
  scanStepOf,
  show,
  stringOf,
} from "../../replies.ts";
import { argOf, type ExportedKey, type Form, formOf, PIECE, storedBytes, wholeNumber } from "./form.ts";

const LAST_ARRAY_INDEX = "18446744073709551614";

function someOf<T>(item: v.GenericSchema<T>): v.GenericSchema<T[]> {
  return v.pipe(v.array(item), v.minLength(1));
}

async function* scanned(name: string, { key, count, send }: ExportedKey): AsyncGenerator<Buffer[]> {
  let cursor = "0";
  do {
    const { next, items } = scanStepOf((await send([name, key, cursor, "COUNT", String(count)]))[0]);
    if (items.length > 0) yield items;
    cursor = next;
  } while (cursor !== "0");
}

/** One command for each piece's worth of elements, since a file may hold any number in one line. */
function inCommands<T>(start: Command, items: T[], argsOf: (item: T) => Command): Command[] {
  return groupsOf(items, PIECE.elements).map((group) => [...start, ...group.flatMap(argsOf)]);
}

export const stringForm: Form<unknown> = formOf<Shown>({
  schema: storedBytes,
  async *read({ key, isSmall, send }) {
    if (isSmall) {
      const whole = optionalBuffer((await send(["GET", key]))[0]);
      if (whole) yield show(whole);
      return;
    }
    for (let at = 0; ; at += PIECE.bytes) {
      const piece = optionalBuffer((await send(["GETRANGE", key, String(at), String(at + PIECE.bytes - 1)]))[0]);
      if (!piece?.length) return;
      yield show(piece);
    }
  },
  marks: (key) => [
    ["STRLEN", key],
    ["GETRANGE", key, "0", "4095"],
    ["GETRANGE", key, "-4096", "-1"],
  ],
  write: (key, value) => [["APPEND", key, argOf(value)]],
});

export const listForm: Form<unknown> = formOf<Shown[]>({
  schema: someOf(storedBytes),
  async *read({ key, count, send }) {
    for (let at = 0; ; at += count) {
      const items = buffersOf((await send(["LRANGE", key, String(at), String(at + count - 1)]))[0]);
      if (items.length > 0) yield items.map(show);
      if (items.length < count) return;
    }
  },
  marks: (key) => [
    ["LLEN", key],
    ["LINDEX", key, "0"],
    ["LINDEX", key, "-1"],
  ],
  write: (key, items) => inCommands(["RPUSH", key], items, (item) => [argOf(item)]),
});

export const setForm: Form<unknown> = formOf<Shown[]>({
  schema: someOf(storedBytes),
  async *read(source) {
    for await (const members of scanned("SSCAN", source)) yield members.map(show);
  },
  write: (key, members) => inCommands(["SADD", key], members, (member) => [argOf(member)]),
  unordered: (members) => members,
});

const score = v.pipe(v.string(), v.regex(/^[+-]?(inf|\d+(\.\d+)?(e[+-]?\d+)?)$/i, "is not a score"));

export const zsetForm: Form<unknown> = formOf<[member: Shown, score: string][]>({
  schema: someOf(v.strictTuple([storedBytes, score])),
  async *read(source) {
    for await (const items of scanned("ZSCAN", source)) {
      yield bufferPairsOf(items).map(([member, digits]) => [show(member), String(digits)]);
    }
  },
  write: (key, members) => inCommands(["ZADD", key], members, ([member, digits]) => [digits, argOf(member)]),
  // Older servers print 0.1 with 17 digits.
  unordered: (members) => members.map(([member, digits]) => [member, Number.parseFloat(digits) || digits]),
});

type ExportedField = [name: Shown, value: Shown] | [name: Shown, value: Shown, expiresAt: number];

export const hashForm: Form<unknown> = formOf<ExportedField[]>({
  schema: someOf<ExportedField>(
    v.union([v.strictTuple([storedBytes, storedBytes]), v.strictTuple([storedBytes, storedBytes, wholeNumber])]),
  ),
  async *read(source) {
    for await (const items of scanned("HSCAN", source)) {
      const pairs = bufferPairsOf(items);
      const names = pairs.map(([name]) => name);
      const asking = ["HPEXPIRETIME", source.key, "FIELDS", String(names.length), ...names];
      const [times] = source.hasFieldExpiry ? await source.send(asking) : [];
      const expiries = arrayOf(times).map(numberOf);
      yield pairs.map(([name, value], at): ExportedField => {
        const expiresAt = expiries[at] ?? -1;
        return expiresAt > 0 ? [show(name), show(value), expiresAt] : [show(name), show(value)];
      });
    }
  },
  write(key, fields, { fieldExpiry }) {
    const living = fields.filter(([, , expiresAt = Infinity]) => expiresAt > Date.now());
    const expiries = living.flatMap(([name, , expiresAt]): Command[] =>
      expiresAt && fieldExpiry ? [["HPEXPIREAT", key, String(expiresAt), "FIELDS", "1", argOf(name)]] : [],
    );
    return [...inCommands(["HMSET", key], living, ([name, value]) => [argOf(name), argOf(value)]), ...expiries];
  },
  unordered: (fields) => fields.map(([name, value]) => [name, value]),
});

const arrayIndex = v.pipe(v.string(), v.digits(), v.maxLength(20));
type Slots = { slots: [index: string, value: Shown][]; next_insert?: string };

export const arrayForm: Form<unknown> = formOf<Slots>({
  schema: v.strictObject({
    slots: someOf(v.strictTuple([arrayIndex, storedBytes])),
    next_insert: v.optional(arrayIndex),
  }),
  async *read({ key, count, send }) {
    for (let from = 0n; ; ) {
      const scan = ["ARSCAN", key, String(from), LAST_ARRAY_INDEX, "LIMIT", String(count)];
      const [found, next] = await send(scan, ["ARNEXT", key]);
      const slots = bufferPairsOf(arrayOf(found).flat()).map(([index, value]): Slots["slots"][0] => [
        String(index),
        show(value),
      ]);
      const last = slots.at(-1);
      if (last) yield { slots, next_insert: next ? stringOf(next) : undefined };
      if (!last || slots.length < count) return;
      from = BigInt(last[0]) + 1n;
    }
  },
  write: (key, { slots, next_insert }) => [
    ...inCommands(["ARMSET", key], slots, ([index, value]) => [index, argOf(value)]),
    ...(next_insert ? [["ARSEEK", key, next_insert]] : []),
  ],
  unordered: ({ slots }) => slots,
});

export const jsonForm: Form<unknown> = formOf<string>({
  schema: v.string(),
  async *read({ key, send }) {
    const text = optionalBuffer((await send(["JSON.GET", key]))[0]);
    if (text) yield String(text);
  },
  write: (key, text) => [["JSON.SET", key, "$", text]],
});

/** For the types that only their own module can spell. It loads on a server that is no older. */
export const dumpForm: Form<unknown> = formOf<{ dump: string }>({
  schema: v.strictObject({ dump: v.pipe(v.string(), v.base64()) }),
  async *read({ key, send }) {
    const dump = optionalBuffer((await send(["DUMP", key]))[0]);
    if (dump) yield { dump: dump.toString("base64") };
  },
  write: (key, { dump }) => [["RESTORE", key, "0", Buffer.from(dump, "base64")]],
});
