import type { Reply } from "../../../core/tool.ts";
import { sumOf } from "../../../core/totals.ts";
import { jsonBytes } from "../../../core/truncate.ts";
import { firstPiece, type Piece } from "../../../core/values/pieces.ts";
import type { Shown } from "../replies.ts";

/** What a mark in `truncated` takes, beside saying where. */
const MARK_BYTES = 40;

/** Fills one result with elements, up to a count and to the reply limit. */
export type Page = {
  /** About how many more it would take, going by those so far. 0 when it is full. */
  wanted(): number;
  room(): number;
  count(): number;
  /**
   * Takes one element, given its stored values and the bytes that it needs beside them, and gives the values as
   * shown. Undefined: the page is full. The first element is cut to fit, so that every page moves on.
   */
  add(values: Buffer[], overhead: number, where: Reply): Shown[] | undefined;
  /** `add` for an element that is one value, which it appends to `shown`. False: the page is full. */
  append(shown: Shown[], value: Buffer, index?: number): boolean;
  /** Notes an element that is too large to fetch or to name. False: the page is full. */
  leaveOut(where: Reply): boolean;
  marks(): Reply;
};

export function createPage(limit: number, maxChars: number, bytes: number): Page {
  const truncated: Reply[] = [];
  let room = bytes;
  let count = 0;
  let isFull = false;

  function isCut(pieces: Piece[], values: Buffer[]): boolean {
    return pieces.some((piece, at) => piece.used < (values[at] as Buffer).length);
  }

  function spend(cost: number): boolean {
    isFull ||= count >= limit || (cost > room && count > 0);
    if (isFull) return false;
    room -= cost;
    count++;
    return true;
  }

  const page: Page = {
    wanted: () =>
      isFull || room <= 0 ? 0 : Math.min(limit - count, Math.ceil((room * count) / (bytes - room)) || limit),
    room: () => room,
    count: () => count,
    add(values, overhead, where) {
      const costOf = (pieces: Piece[]): number =>
        overhead +
        sumOf(pieces, ({ shown }) => jsonBytes(shown) + 1) +
        (isCut(pieces, values) ? jsonBytes(where) + MARK_BYTES : 0);
      let pieces = values.map((value) => firstPiece(value, maxChars, bytes));
      let cost = costOf(pieces);
      if (count === 0 && cost > room) {
        const share = (room - overhead - jsonBytes(where) - MARK_BYTES) / values.length - 1;
        pieces = values.map((value) => firstPiece(value, maxChars, Math.floor(share)));
        cost = costOf(pieces);
      }
      if (!spend(cost)) return undefined;
      if (isCut(pieces, values)) truncated.push({ ...where, length: sumOf(values, (value) => value.length) });
      return pieces.map(({ shown }) => shown);
    },
    append(shown, value, index = shown.length) {
      const added = page.add([value], 0, { index });
      if (added) shown.push(...added);
      return added !== undefined;
    },
    leaveOut(where) {
      if (!spend(jsonBytes(where) + MARK_BYTES)) return false;
      truncated.push({ ...where, left_out: true });
      return true;
    },
    marks: () => (truncated.length > 0 ? { value_truncated: true, truncated } : {}),
  };
  return page;
}

/** Adds items until one does not fit, and says how many did. */
export function addWhile<T>(items: T[], add: (item: T, index: number) => unknown): number {
  const stop = items.findIndex((item, index) => !add(item, index));
  return stop < 0 ? items.length : stop;
}
