import type { Names } from "../../../../core/values/masks.ts";
import type { Arg, Command } from "../../command.ts";
import { optionalBuffer } from "../../replies.ts";
import { askWhole, NO_ELEMENT, type Reading, type Slice } from "./reading.ts";
import { pageThrough } from "./text.ts";

/** Shows a value that is at hand: decoded if the caller asked, masked as a whole, and then narrowed to a path. */
export async function showWhole(reading: Reading, stored: Buffer, names: Names): Promise<Slice> {
  const { decode, path } = reading.view;
  const { bytes, ...decoding } = decode
    ? (await import("../../../../core/values/decoders/decode.ts")).decodeOrFail(stored)
    : { bytes: stored };
  const marked = reading.masks.mark(bytes, names);
  const slice =
    path === undefined
      ? pageThrough(reading, marked)
      : (await import("./json-member.ts")).showMember(reading, marked, path);
  return { ...slice, shown: { ...decoding, ...slice.shown } };
}

/** Shows the one value of a collection that a command reads. */
export async function readStored(reading: Reading, command: Command, field?: Arg): Promise<Slice> {
  const stored = optionalBuffer(await askWhole(reading, command));
  return stored ? showWhole(reading, stored, [reading.key, field]) : NO_ELEMENT;
}
