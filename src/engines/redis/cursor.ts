import { invalid } from "../../core/failure.ts";

/** Where a paged job stands. No field holds a dot. */
export type Position = (string | number)[];

/** What a finished job gives as `next_cursor`, and what starts one. */
export const NO_CURSOR = "0";

export function shortDigest(bytes: string | Buffer): string {
  return Bun.hash.crc32(bytes).toString(36);
}

export function digestOfNames(names: Buffer[]): string {
  return names.reduce((sum, name) => Bun.hash.crc32(name, (sum + name.length + 1) >>> 0), 0).toString(36);
}

/**
 * Cursors hold all of their state, so they outlive this process. Each ends in a check over the call that it belongs
 * to, since one that went on with other arguments would skip data and still report that it had finished.
 */
export function encodeCursor(job: unknown[], position: Position | undefined): string {
  if (!position) return NO_CURSOR;
  const fields = position.join(".");
  return `${fields}.${shortDigest(JSON.stringify([job, fields]))}`;
}

/** Undefined for the start. */
export function decodeCursor(job: unknown[], cursor: string | undefined): string[] | undefined {
  if (cursor === undefined || cursor === NO_CURSOR) return undefined;
  const position = cursor.split(".").slice(0, -1);
  if (position.length > 0 && encodeCursor(job, position) === cursor) return position;
  throw invalid(
    "The cursor is not one that this call gave.",
    "Pass next_cursor unchanged, with the other arguments of the call that returned it, or start again without it.",
  );
}

export function paging(job: unknown[], position: Position | undefined): { next_cursor: string; finished: boolean } {
  return { next_cursor: encodeCursor(job, position), finished: !position };
}
