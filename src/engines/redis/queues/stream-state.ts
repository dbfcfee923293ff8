import type { Resp } from "../command.ts";
import { askIfSmall } from "../diagnosis/ask-if-small.ts";
import { ask, type RedisCall } from "../dialect.ts";
import { must } from "../errors.ts";
import { optionalNumber, pairsOf } from "../replies.ts";
import { secondsSince } from "./queue.ts";

/** How many of the oldest pending entries are looked at, and how far unread ones are counted where Redis cannot. */
const SAMPLE = 200;
const MAX_CONSUMERS = 5_000;

export type Consumer = { name: Buffer; pending: number; idleSeconds: number };
type Pending = { id: string; consumer: Buffer; idleSeconds: number; deliveries: number };
export type Group = {
  name: Buffer;
  lastDelivered: string;
  entriesRead?: number;
  lag: number;
  /** The server does not know the lag, and counting stopped early. */
  lagIsLowerBound: boolean;
  oldestUnreadSeconds?: number;
  pending: number;
  oldestPending: Pending[];
  consumerCount: number;
  /** Empty if there are too many to list. */
  consumers: Consumer[];
};

export function compareIds(a: string, b: string): number {
  const [first = 0n, second = 0n] = [a, b].map((id) =>
    id.split("-").reduce((sum, part) => (sum << 64n) + BigInt(part), 0n),
  );
  return Number(first - second);
}

/** Undefined for an ID that the producer chose and that is plainly no time. */
export function ageOf(id: string, now: number): number | undefined {
  const time = Number.parseInt(id, 10);
  return time > 1e12 && time < now + 60_000 ? secondsSince(time, now) : undefined;
}

export async function groupRecords(call: RedisCall, key: Buffer): Promise<Map<string, Resp>[]> {
  const [groups] = await ask(call, [["XINFO", "GROUPS", key]]);
  return (must(groups) as Resp[][]).map(pairsOf);
}

async function idsAfter(call: RedisCall, key: Buffer, id: string, limit: number): Promise<string[]> {
  // Exclusive ranges came only with 6.2.
  const start = id.replace(/\d+$/, (sequence) => String(BigInt(sequence) + 1n));
  const [entries] = (await askIfSmall(call, [["XRANGE", key, start, "+", "COUNT", String(limit)]])) ?? [];
  if (!entries) return limit > 1 ? idsAfter(call, key, id, 1) : [start];
  return Array.isArray(entries) ? entries.map((entry) => String((entry as Resp[])[0])) : [];
}

export async function readGroup(call: RedisCall, key: Buffer, record: Map<string, Resp>, now: number): Promise<Group> {
  const name = record.get("name") as Buffer;
  const lastDelivered = String(record.get("last-delivered-id"));
  const lag = optionalNumber(record.get("lag"));
  const consumerCount = Number(record.get("consumers"));
  const unread = lag === 0 ? [] : await idsAfter(call, key, lastDelivered, lag === undefined ? 5 * SAMPLE : 1);
  const [pending, consumers = []] = await ask(call, [
    ["XPENDING", key, name, "-", "+", String(SAMPLE)],
    ...(consumerCount <= MAX_CONSUMERS ? [["XINFO", "CONSUMERS", key, name]] : []),
  ]);
  const seconds = (milliseconds: Resp | undefined): number => Math.floor(Number(milliseconds) / 1000);
  return {
    name,
    lastDelivered,
    entriesRead: optionalNumber(record.get("entries-read")),
    lag: lag ?? unread.length,
    lagIsLowerBound: lag === undefined && (unread.length === 5 * SAMPLE || unread.length === 1),
    oldestUnreadSeconds: unread[0] === undefined ? undefined : ageOf(unread[0], now),
    pending: Number(record.get("pending")),
    oldestPending: (must(pending) as Resp[][]).map(([id, consumer, idle, deliveries]) => ({
      id: String(id),
      consumer: consumer as Buffer,
      idleSeconds: seconds(idle),
      deliveries: Number(deliveries),
    })),
    consumerCount,
    consumers: (must(consumers) as Resp[][]).map(pairsOf).map((fields) => ({
      name: fields.get("name") as Buffer,
      pending: Number(fields.get("pending")),
      idleSeconds: seconds(fields.get("idle")),
    })),
  };
}
