import { ByteReader, Undecodable } from "../../../../core/values/decoders/reader.ts";
import { readLength, readRdbString } from "../../dump/rdb-reader.ts";
import { digestInAnyOrder, digestInOrder } from "../digest.ts";
import type { UndoRow } from "../undo-row.ts";

/** The opcodes of a module's value in Redis's RDB format. */
const END = 0;
const FIXED_BYTES: Record<number, number> = { 3: 4, 4: 8 };
const STRING = 5;

/**
 * Cuts the DUMP into its numbers and its runs of strings. A vector set saves each element as one such run and some
 * numbers, and saves the elements in another order after every restore.
 */
export function piecesOfDump(dump: Buffer): Buffer[] {
  const reader = new ByteReader(dump);
  const position = (): number => dump.length - reader.left;
  const pieces: Buffer[] = [];
  let start = 0;
  try {
    reader.skip(1);
    readLength(reader);
    for (let opcode = reader.peek(), last = END; opcode; last = opcode, opcode = reader.peek()) {
      if (opcode !== STRING || last !== STRING) {
        pieces.push(dump.subarray(start, position()));
        start = position();
      }
      reader.skip(1);
      const fixed = FIXED_BYTES[opcode];
      if (opcode === STRING) readRdbString(reader);
      else if (fixed) reader.skip(fixed);
      else readLength(reader);
    }
  } catch (error) {
    if (error instanceof Undecodable) return [dump];
    throw error;
  }
  return [...pieces, dump.subarray(start, position())];
}

export const vectorsetUndo: UndoRow = {
  digest: (dump) => ({ digest: digestInAnyOrder(piecesOfDump(dump).map((piece) => digestInOrder([piece]))) }),
};
