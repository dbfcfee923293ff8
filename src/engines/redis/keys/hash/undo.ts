import { groupsOf } from "../../batches.ts";
import type { Command } from "../../command.ts";
import { type DumpedField, readDump } from "../../dump/read-dump.ts";
import { arrayOf, numberOf } from "../../replies.ts";
import { digestInAnyOrder, digestInOrder } from "../digest.ts";
import type { ElementState } from "../edits.ts";
import { type ElementAccess, packedOf, recordChanges, recordIncrement, undoOfNamed } from "../named-elements.ts";
import type { UndoRow } from "../undo-row.ts";

const FIELDS_PER_READ = 1_000;

const fields: ElementAccess = {
  type: "hash",
  readCommands: (key, names, { fieldExpiry }) =>
    groupsOf(names, FIELDS_PER_READ).flatMap((some) => [
      ["HMGET", key, ...some],
      ...(fieldExpiry ? [["HPEXPIRETIME", key, "FIELDS", String(some.length), ...some]] : []),
    ]),
  statesOf: (replies, { fieldExpiry }) =>
    groupsOf(replies, fieldExpiry ? 2 : 1).flatMap(([values, expiry]) => {
      const times = arrayOf(expiry).map(numberOf);
      return arrayOf(values).map((value, at): ElementState => {
        if (value === null) return null;
        return (times[at] ?? 0) > 0 ? [packedOf(value), times[at]] : [packedOf(value)];
      });
    }),
  put: (key, elements) => [
    // Before Redis 4, HSET takes one field only.
    ["HMSET", key, ...elements.flatMap(({ name, value }) => [name, value])],
    ...[...Map.groupBy(elements, ({ expiresAt }) => expiresAt)].flatMap(([at, own]): Command[] =>
      at ? [["HPEXPIREAT", key, String(at), "FIELDS", String(own.length), ...own.map(({ name }) => name)]] : [],
    ),
  ],
  remove: (key, names) => ["HDEL", key, ...names],
  add: (key, name, amount, isFloat) => [isFloat ? "HINCRBYFLOAT" : "HINCRBY", key, name, amount],
};

const digestOfField = ({ field, value }: DumpedField): bigint => digestInOrder([field, value]);

export const hashUndo: UndoRow = {
  ...undoOfNamed(fields),
  digest(dump) {
    const dumped = readDump(dump);
    if (dumped?.type !== "hash") return undefined;
    const expiring = dumped.fields.flatMap((each): [string, number][] =>
      each.expiresAt ? [[digestOfField(each).toString(36), each.expiresAt]] : [],
    );
    const lasting = dumped.fields.filter(({ expiresAt }) => !expiresAt);
    return {
      digest: digestInAnyOrder(lasting.map(digestOfField)),
      expiring: expiring.length > 0 ? expiring : undefined,
    };
  },
  recorders: {
    "HSET,HMSET,HSETNX,HSETEX,HDEL,HGETDEL,HGETEX": recordChanges(fields, "field"),
    "HEXPIRE,HPEXPIRE,HEXPIREAT,HPEXPIREAT,HPERSIST": recordChanges(fields, "field"),
    HINCRBY: recordIncrement(fields, ({ args }) => [args("field")[0] ?? "", String(args("amount")[0]), false]),
    HINCRBYFLOAT: recordIncrement(fields, ({ args }) => [args("field")[0] ?? "", String(args("amount")[0]), true]),
  },
};
