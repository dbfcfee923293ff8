import type { Reply } from "../../../core/tool.ts";
import type { Found, Server } from "../diagnosis/server.ts";
import type { RedisCall } from "../dialect.ts";

/** For BullMQ, `key` is what all of the queue's keys start with, less the last colon. */
export type Queue = { kind: "stream" | "list" | "bullmq"; key: Buffer };

export type Context = {
  call: RedisCall;
  primaries: Server[];
  /** How long work may wait, or a consumer be silent, before it counts as stuck. */
  staleSeconds: number;
  /** One of many queues: no stored value may show, and only findings are wanted. */
  isBrief: boolean;
};

/** `now` is the server's time, in milliseconds. */
export type Inspect = (
  key: Buffer,
  context: Context & { now: number },
) => Promise<{ state: Reply; findings: Found[]; unchecked?: string[] }>;

/** Long enough to see whether a queue moves. */
export const WATCH_MS = 500;

export function secondsSince(time: number, now: number): number {
  return Math.max(0, Math.round((now - time) / 1000));
}

/** A wait that is only a little over the limit may be one slow job. */
export function severityOf(waited: number, { staleSeconds }: Context): Found["severity"] {
  return waited >= 5 * staleSeconds ? "critical" : "warning";
}
