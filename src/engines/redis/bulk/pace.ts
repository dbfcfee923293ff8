import { setTimeout as sleep } from "node:timers/promises";
import { ask, layoutOf, type RedisCall } from "../dialect.ts";
import { parseInfo } from "../replies.ts";

const LOOK_EVERY_MS = 250;
/** Replicas report their place once a second, so one is behind only if it lacks what was written before that. */
const REPLICA_LAG_MS = 2_000;
/** An answer that takes this much longer than the quickest one has waited behind other work. */
const QUEUEING_MS = 30;
const MAX_PAUSE_MS = 1_000;

type Primary = { quickest: number; offsets: { time: number; offset: number }[] };

type Pace = {
  /** The most keys in one batch. */
  batchSize: number;
  /** Waits until this many more keys may be written. */
  admit(keys: number): Promise<void>;
};

/** How long to leave one primary alone: while it is slow to answer, or a replica has fallen behind. */
async function pauseFor(call: RedisCall, node: string, primary: Primary): Promise<number> {
  const time = performance.now();
  const [info] = await ask(call, [["INFO", "replication"]], { node, alone: true });
  const took = performance.now() - time;
  primary.quickest = Math.min(primary.quickest, took);
  const fields = parseInfo(String(info)).replication ?? {};
  const due = primary.offsets.findLast((each) => each.time < time - REPLICA_LAG_MS);
  primary.offsets = primary.offsets.filter((each) => each.time >= (due?.time ?? 0));
  primary.offsets.push({ time, offset: Number(fields.master_repl_offset) });
  const reached = Object.values(fields).map((line) => Number(/state=online,offset=(\d+)/.exec(line)?.[1]));
  if (due && reached.some((offset) => offset < due.offset)) return MAX_PAUSE_MS;
  const queueing = took - primary.quickest;
  return queueing > Math.max(QUEUEING_MS, primary.quickest) ? Math.min(MAX_PAUSE_MS, 4 * queueing) : 0;
}

/** `call` is the side that is written to. */
export function createPace(call: RedisCall, keysPerSecond = Infinity): Pace {
  const primaries = new Map<string, Primary>();
  let nextLook = performance.now() + LOOK_EVERY_MS;
  let nextBatch = 0;

  async function pause(): Promise<number> {
    const pauses = (await layoutOf(call)).primaries.map((node) => {
      const primary = primaries.get(node) ?? { quickest: Infinity, offsets: [] };
      primaries.set(node, primary);
      return pauseFor(call, node, primary);
    });
    const longest = Math.max(...(await Promise.all(pauses)));
    // While it is behind, it is asked again before every batch.
    nextLook = longest > 0 ? 0 : performance.now() + LOOK_EVERY_MS;
    return longest;
  }

  return {
    batchSize: Math.ceil(keysPerSecond / 10),
    async admit(keys) {
      const behind = performance.now() >= nextLook ? await pause() : 0;
      const wait = Math.max(behind, nextBatch - performance.now());
      if (wait > 0) await sleep(wait, undefined, { signal: call.signal }).catch(() => {});
      call.signal.throwIfAborted();
      nextBatch = performance.now() + (keys * 1000) / keysPerSecond;
    },
  };
}
