import type { Settings } from "../config/table.ts";
import { jsonBytes } from "./truncate.ts";

/** What a tool must leave free of the reply limit, for the envelope and for its own small fields. */
export const ENVELOPE_BYTES = 700;

/** The bytes that a result has for its data. */
export function replyRoom(settings: Settings): number {
  return settings["max-reply-bytes"] - ENVELOPE_BYTES;
}

/** The leading items that fit. The first always stays, to be cut if it must be. */
export function leading<T>(items: T[], maxBytes: number): T[] {
  let room = maxBytes;
  const tooMany = items.findIndex((item) => {
    room -= jsonBytes(item) + 1;
    return room < 0;
  });
  return tooMany < 0 ? items : items.slice(0, Math.max(tooMany, 1));
}
