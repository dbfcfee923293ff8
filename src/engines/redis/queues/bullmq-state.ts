import type { Command, Resp } from "../command.ts";
import { askIfSmall } from "../diagnosis/ask-if-small.ts";
import { optional, type Server } from "../diagnosis/server.ts";
import { ask, type RedisCall } from "../dialect.ts";
import { must } from "../errors.ts";
import { numberOf, optionalNumber } from "../replies.ts";
import { secondsSince } from "./queue.ts";

/** How many active jobs, and how many of the latest failures, are looked at. */
const SAMPLE = 200;
/** A delayed job's score is its time in milliseconds, times this. */
const DELAY_SCALE = 4_096;

const STATES = {
  waiting: ["LLEN", "wait"],
  paused: ["LLEN", "paused"],
  prioritized: ["ZCARD", "prioritized"],
  active: ["LLEN", "active"],
  delayed: ["ZCARD", "delayed"],
  waiting_children: ["ZCARD", "waiting-children"],
  completed: ["ZCARD", "completed"],
  failed: ["ZCARD", "failed"],
} as const;

export type Counts = Record<keyof typeof STATES, number>;
type ActiveJob = { id: Buffer; seconds: number; isLocked: boolean };
export type FailedJob = { id: Buffer; name: Buffer | null; reason: Buffer | null; seconds: number };

export type BullQueue = {
  counts: Counts;
  isPaused: boolean;
  concurrency?: number;
  /** Milliseconds until the rate limiter's window ends. */
  limitedFor?: number;
  /** A worker has looked for stalled jobs within its interval, 30 s by default. */
  hasRecentWorker: boolean;
  oldestWaitingSeconds?: number;
  overdue: { jobs: number; seconds: number };
  lastFinishedSeconds?: number;
  active: ActiveJob[];
};

export function keyIn(queue: Buffer, ...names: (string | Buffer)[]): Buffer {
  return Buffer.concat([queue, ...names.flatMap((name) => [Buffer.from(":"), Buffer.from(name)])]);
}

async function askFor(call: RedisCall, commands: Command[]): Promise<Exclude<Resp, Error>[]> {
  return (await ask(call, commands)).map(must);
}

/** Which of the names are BullMQ queues. Older versions write `meta` only to pause, but all count ids and log events. */
export async function areQueues(call: RedisCall, queues: Buffer[]): Promise<boolean[]> {
  const replies = await ask(
    call,
    queues.flatMap((queue): Command[] => [
      ["HEXISTS", keyIn(queue, "meta"), "opts.maxLenEvents"],
      ["TYPE", keyIn(queue, "id")],
      ["TYPE", keyIn(queue, "events")],
    ]),
  );
  return queues.map(
    (_, at) => replies[3 * at] === "1" || `${replies[3 * at + 1]} ${replies[3 * at + 2]}` === "string stream",
  );
}

async function activeJobs(call: RedisCall, queue: Buffer, now: number): Promise<ActiveJob[]> {
  const list: Command = ["LRANGE", keyIn(queue, "active"), String(-SAMPLE), "-1"];
  const ids = (await askFor(call, [list]))[0] as Buffer[];
  const commands = ids.flatMap((id): Command[] => [
    ["EXISTS", keyIn(queue, id, "lock")],
    ["HGET", keyIn(queue, id), "processedOn"],
  ]);
  const replies = await askFor(call, [...commands, list]);
  // A job that finished in the meantime has no lock either.
  const still = new Set((replies.at(-1) as Buffer[]).map(String));
  const jobs = ids.map((id, at) => ({
    id,
    isLocked: replies[2 * at] === "1",
    seconds: secondsSince(optionalNumber(replies[2 * at + 1]) ?? now, now),
  }));
  return jobs.filter(({ id }) => still.has(String(id)));
}

export async function readQueue(call: RedisCall, queue: Buffer, now: number): Promise<BullQueue> {
  const key = (name: string): Buffer => keyIn(queue, name);
  const sizes = await ask(
    call,
    Object.values(STATES).map(([command, name]) => [command, key(name)]),
  );
  const [meta, limiter, stalledCheck, overdue, firstDelayed, completed, failed, ...next] = await askFor(call, [
    ["HMGET", key("meta"), "paused", "concurrency"],
    ["PTTL", key("limiter")],
    ["EXISTS", key("stalled-check")],
    ["ZCOUNT", key("delayed"), "-inf", String(now * DELAY_SCALE)],
    ["ZRANGE", key("delayed"), "0", "0", "WITHSCORES"],
    ["ZRANGE", key("completed"), "-1", "-1", "WITHSCORES"],
    ["ZRANGE", key("failed"), "-1", "-1", "WITHSCORES"],
    ["LRANGE", key("wait"), "-1", "-1"],
    ["LRANGE", key("paused"), "-1", "-1"],
    ["ZRANGE", key("prioritized"), "0", "0"],
  ]);
  const scoreOf = (reply: Resp | undefined): number => optionalNumber((reply as Resp[])[1]) ?? 0;
  const times = await askFor(
    call,
    (next.flat() as Buffer[]).map((id) => ["HMGET", keyIn(queue, id), "timestamp", "delay", "processedOn"]),
  );
  // A job that was delayed, or is being retried, has not waited since it was made.
  const waits = (times as Resp[][])
    .map((job) => job.map((time) => optionalNumber(time) ?? 0))
    .map(([made = 0, delay = 0, tried = 0]) => secondsSince(Math.max(made + delay, tried) || now, now));
  const [paused, concurrency] = meta as Resp[];
  const finished = Math.max(scoreOf(completed), scoreOf(failed));
  return {
    counts: Object.fromEntries(Object.keys(STATES).map((state, at) => [state, numberOf(sizes[at])])) as Counts,
    isPaused: paused !== null,
    concurrency: optionalNumber(concurrency),
    limitedFor: Number(limiter) > 0 ? Number(limiter) : undefined,
    hasRecentWorker: stalledCheck === "1",
    oldestWaitingSeconds: waits.length > 0 ? Math.max(...waits) : undefined,
    overdue: { jobs: Number(overdue), seconds: secondsSince(scoreOf(firstDelayed) / DELAY_SCALE || now, now) },
    lastFinishedSeconds: finished > 0 ? secondsSince(finished, now) : undefined,
    active: await activeJobs(call, queue, now),
  };
}

/** The latest failures. Without `withReasons` no stored text is read. */
export async function failedJobs(
  call: RedisCall,
  queue: Buffer,
  now: number,
  withReasons: boolean,
): Promise<FailedJob[]> {
  const [reply] = await askFor(call, [["ZREVRANGE", keyIn(queue, "failed"), "0", String(SAMPLE - 1), "WITHSCORES"]]);
  const ids = (reply as Buffer[]).filter((_, at) => at % 2 === 0);
  const commands = withReasons ? ids.map((id) => ["HMGET", keyIn(queue, id), "name", "failedReason"]) : [];
  const texts = (await askIfSmall(call, commands)) ?? (await askIfSmall(call, commands.slice(0, 3))) ?? [];
  return ids.map((id, at) => {
    const [name = null, reason = null] = Array.isArray(texts[at]) ? (texts[at] as Buffer[]) : [];
    return { id, name, reason, seconds: secondsSince(Number(String((reply as Buffer[])[2 * at + 1])), now) };
  });
}

/** Workers name their connections after the queue. Undefined where clients cannot be listed. */
export async function countWorkers(call: RedisCall, primaries: Server[], queue: Buffer): Promise<number | undefined> {
  const colon = queue.lastIndexOf(":");
  const name = `${queue.subarray(0, colon)}:${queue.subarray(colon + 1).toString("base64")}`;
  const lists = await Promise.all(primaries.map((server) => optional(server.clients())));
  if (lists.includes(undefined)) return undefined;
  const isWorker = (own = ""): boolean => own === name || own.startsWith(`${name}:w:`);
  return Math.max(
    ...lists.map(
      (clients = []) => clients.filter(({ name: own, db }) => isWorker(own) && Number(db) === call.scope.db).length,
    ),
  );
}
