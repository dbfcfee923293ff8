import { Failure } from "../../../core/failure.ts";
import type { Command, Resp } from "../command.ts";
import { scanStepOf } from "../replies.ts";

/** Kvrocks itself forgets a cursor after about this many newer ones. */
const MAX_CURSORS = 16_000;

type CursorPosition = {
  /** The key that the cursor stands for: the last one of its step. */
  key: Buffer;
  /** Names up to this one have been returned, and are left out if a step repeats them. */
  givenUpTo: Buffer;
  before?: string;
};

export type OrderedScan = (command: Command, send: (commands: Command[]) => Promise<Resp[]>) => Promise<Resp>;

/**
 * Runs SCAN on Kvrocks, which walks keys in order and goes on by stepping past the last key that it gave. If that key
 * has been deleted, it steps past the next one instead. So the step is then taken from an earlier cursor.
 */
export function createOrderedScan(isSortedByName: boolean): OrderedScan {
  const places = new Map<string, CursorPosition>();

  function placeOf(cursor: string): CursorPosition | undefined {
    const place = places.get(cursor);
    if (place || cursor === "0") return place;
    const message = "The cursor is stale: on Kvrocks, a scan can go on only in the process that began it.";
    throw new Failure("conflict", message, "Start again without cursor.");
  }

  return async ([, given, ...options], send) => {
    const givenUpTo = placeOf(String(given))?.givenUpTo;
    for (let cursor = String(given); ; ) {
      const place = placeOf(cursor);
      const check: Command[] = place ? [["EXISTS", place.key]] : [];
      const [reply = null, exists] = await send([["SCAN", cursor, ...options], ...check]);
      if (reply instanceof Error) return reply;
      if (place && exists !== "1") {
        cursor = place.before ?? "0";
        continue;
      }
      const { next, items } = scanStepOf(reply);
      const fresh = givenUpTo && isSortedByName ? items.filter((name) => name.compare(givenUpTo) > 0) : items;
      const last = items.at(-1);
      if (last && next !== "0") {
        const key = Buffer.from(last);
        places.set(next, { key, givenUpTo: fresh.length > 0 ? key : (givenUpTo ?? key), before: cursor });
        for (const oldest of places.keys().take(Math.max(0, places.size - MAX_CURSORS))) places.delete(oldest);
      }
      return [Buffer.from(next), fresh];
    }
  };
}
