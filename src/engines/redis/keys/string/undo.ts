import { readDump } from "../../dump/read-dump.ts";
import { digestInOrder } from "../digest.ts";
import { type ElementAccess, packedOf, recordIncrement, undoOfNamed } from "../named-elements.ts";
import type { UndoRow } from "../undo-row.ts";

/** Redis reads no longer text as a number. */
const MAX_NUMBER_BYTES = 5 * 1024;

const counter: ElementAccess = {
  type: "string",
  readCommands: (key) => [["GETRANGE", key, "0", String(MAX_NUMBER_BYTES)]],
  // For a missing key, Redis gives no bytes and Kvrocks gives nil.
  statesOf: ([value]) => [value === null || packedOf(value) === "" ? null : [packedOf(value)]],
  put: (key, elements) => elements.map(({ value }) => ["SET", key, value, "KEEPTTL"]),
  remove: (key) => ["DEL", key],
  add: (key, _, amount, isFloat) => [isFloat ? "INCRBYFLOAT" : "INCRBY", key, amount],
};

export const stringUndo: UndoRow = {
  ...undoOfNamed(counter),
  digest(dump) {
    const dumped = readDump(dump);
    if (dumped?.type !== "string") return undefined;
    const { value } = dumped;
    // PFCOUNT, a read, caches its answer in bytes 8 to 15 of a HyperLogLog.
    const isCounter = value.toString("latin1", 0, 4) === "HYLL";
    return { digest: digestInOrder(isCounter ? [value.subarray(0, 8), value.subarray(16)] : [value]).toString(36) };
  },
  recorders: {
    "INCR,INCRBY": recordIncrement(counter, ({ args }) => ["", String(args("amount")[0] ?? 1), false]),
    "DECR,DECRBY": recordIncrement(counter, ({ args }) => [
      "",
      `-${args("amount")[0] ?? 1}`.replace(/^--|^-(?=0$)/, ""),
      false,
    ]),
    INCRBYFLOAT: recordIncrement(counter, ({ args }) => ["", String(args("amount")[0]), true]),
  },
};
