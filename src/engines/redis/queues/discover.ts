import { invalid } from "../../../core/failure.ts";
import { type Arg, bytesOf } from "../command.ts";
import { ask, isAtLeast, layoutOf, type RedisCall, typeOf } from "../dialect.ts";
import { isInsidePrefix } from "../guard/check.ts";
import { walkKeys } from "../read/keys.ts";
import { MAX_STEP } from "../read/scan.ts";
import { areQueues } from "./bullmq-state.ts";
import type { Queue } from "./queue.ts";

const MAX_OF_A_KIND = 50;
const LEAST_DEPTH = 100;
const QUEUE_WORDS = /queue|celery|jobs|tasks/i;
const BULLMQ_PARTS =
  /:(|\*|wait|paused|active|delayed|prioritized|waiting-children|completed|failed|stalled|events|meta|id)$/;

async function firstBullmq(call: RedisCall, names: Buffer[]): Promise<Buffer | undefined> {
  const inside = names.filter((name) => isInsidePrefix(Buffer.concat([name, Buffer.from(":")]), call.settings));
  return inside[(await areQueues(call, inside)).indexOf(true)];
}

/** Takes a stream, a list, or a BullMQ queue by its prefix, its bare name or any of its keys. */
export async function identify(call: RedisCall, given: Arg): Promise<Queue> {
  const key = bytesOf(given);
  const isKey = isInsidePrefix(key, call.settings);
  const type = isKey ? await typeOf(call, key) : "none";
  const name = key.toString("latin1");
  const starts = ["", ...call.settings["redis.key-prefix"].map((prefix) => Buffer.from(prefix).toString("latin1"))];
  const spellings = starts.flatMap((start) =>
    [name, `bull:${name}`, `bull:{${name}}`, `{bull}:${name}`].map((spelling) => start + spelling),
  );
  const names = type === "stream" || type === "list" ? [] : spellings;
  if (BULLMQ_PARTS.test(name)) names.push(name.replace(BULLMQ_PARTS, ""));
  const queue = await firstBullmq(
    call,
    names.map((each) => Buffer.from(each, "latin1")),
  );
  if (queue) return { kind: "bullmq", key: queue };
  if (type === "stream" || type === "list") return { kind: type, key };
  // The guard words the refusal.
  if (!isKey) await ask(call, [["TYPE", key]]);
  throw invalid(
    type === "none"
      ? "No stream, list or BullMQ queue has that name. A list that is empty does not exist."
      : `That key is a ${type}, not a stream, a list or a BullMQ queue.`,
    "Call redis_inspect_queue without key to find the queues.",
  );
}

/** For each key, the BullMQ queue whose key of that suffix it is, if there is one. */
async function ownersOf(call: RedisCall, keys: Buffer[], suffix: string): Promise<(Buffer | undefined)[]> {
  const names = keys.map((key) => key.subarray(0, -suffix.length));
  const asked = names.filter(
    (name, at) => String(keys[at]).endsWith(suffix) && isInsidePrefix(`${name}:`, call.settings),
  );
  const verdicts = await areQueues(call, asked);
  const queues = new Set(asked.filter((_, at) => verdicts[at]));
  return names.map((name) => (queues.has(name) ? name : undefined));
}

/** For each kind, which of the keys found stand for a queue. */
const SEARCHES: Record<Queue["kind"], (call: RedisCall, keys: Buffer[]) => Promise<Buffer[]>> = {
  bullmq: async (call, keys) => (await ownersOf(call, keys, ":meta")).filter((name) => name !== undefined),
  async stream(call, keys) {
    const owners = await ownersOf(call, keys, ":events");
    return keys.filter((_, at) => !owners[at]);
  },
  // Only its name tells that a list is a queue.
  async list(call, keys) {
    const named = keys.filter((key) => QUEUE_WORDS.test(String(key)) && !BULLMQ_PARTS.test(String(key)));
    const depths = await ask(
      call,
      named.map((key) => ["LLEN", key]),
    );
    return named.filter((_, at) => Number(depths[at]) >= LEAST_DEPTH);
  },
};

/** Scans for streams, BullMQ queues, and lists that are named like a queue and hold a backlog. */
export async function discoverQueues(
  call: RedisCall,
  milliseconds: number,
): Promise<{ queues: Queue[]; isComplete: boolean }> {
  const layout = await layoutOf(call);
  const queues = new Map<string, Queue>();
  async function search(kind: Queue["kind"]): Promise<boolean> {
    let room = MAX_OF_A_KIND;
    const next = await walkKeys(call, undefined, {
      ...(kind === "bullmq" ? { pattern: "*:meta" } : { pattern: "*", type: kind }),
      milliseconds,
      wanted: () => (room > 0 ? MAX_STEP : 0),
      async take(keys) {
        for (const key of await SEARCHES[kind](call, keys))
          if (room-- > 0) queues.set(key.toString("latin1"), { kind, key });
        return keys.length;
      },
    });
    return next === undefined && room >= 0;
  }
  const hasStreams = layout.version === undefined || isAtLeast(layout, 5);
  const kinds: Queue["kind"][] = hasStreams ? ["bullmq", "stream", "list"] : ["list"];
  const complete = await Promise.all(kinds.map(search));
  return { queues: [...queues.values()], isComplete: !complete.includes(false) };
}
