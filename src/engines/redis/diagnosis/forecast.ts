import * as v from "valibot";
import type { Severity } from "../../../core/findings.ts";
import { duration, size } from "../../../core/format.ts";
import { topOf } from "../../../core/totals.ts";
import { type Info, keyCounts } from "./info.ts";
import { canEvict, usedOf } from "./server-facts.ts";

const WEEK = 7 * 86_400;
/** The most that Redis needs to note one key's TTL. */
const TTL_BYTES = 96;

/** How full one server was. `whenFull` is what happens at `limit`, which is the host's memory if there is no maxmemory. */
export const MemorySchema = v.object({
  node: v.string(),
  runId: v.string(),
  used: v.number(),
  limit: v.number(),
  whenFull: v.picklist(["refuses", "evicts", "killed"]),
  keys: v.optional(v.number()),
  expiring: v.optional(v.number()),
});
export type Memory = v.InferOutput<typeof MemorySchema>;
export type Forecast = Memory & { added: number; bytesPerSecond: number; secondsLeft: number };

/** Nothing where the server does not tell. */
export function memoryOf(node: string, info: Info): Memory[] {
  const { run_id: runId = "", maxmemory_policy: policy = "" } = info.text;
  const maxmemory = info.number("maxmemory");
  const whenFull = !maxmemory ? "killed" : canEvict(info, policy) ? "evicts" : "refuses";
  const [used, limit] = [usedOf(info), maxmemory || info.number("total_system_memory") || 0];
  return used > 0 ? [{ node, runId, used, limit, whenFull, ...keyCounts(info) }] : [];
}

type Counted = { keys?: number; expiring?: number };

/** Giving keys a TTL cures a leak, and takes some memory once. That is no growth. */
export function bytesOfNewTtls(before: Counted | undefined, now: Counted | undefined): number {
  const gained = (now?.expiring ?? Number.NaN) - (before?.expiring ?? Number.NaN);
  const newKeys = Math.max(0, (now?.keys ?? 0) - (before?.keys ?? 0));
  return Math.max(0, gained - newKeys || 0) * TTL_BYTES;
}

/** The server that is full first, of those that grew by `leastAdded`. What a restarted one has loaded is no growth. */
export function forecastOf(before: Memory[], now: Memory[], seconds: number, leastAdded: number): Forecast | undefined {
  const forecasts = now.flatMap((memory) => {
    const earlier = before.find(({ node, runId }) => node === memory.node && runId === memory.runId);
    const added = memory.used - (earlier?.used ?? Infinity) - bytesOfNewTtls(earlier, memory);
    // A full cache goes up and down just under its limit.
    const isFull = memory.used >= memory.limit * (memory.whenFull === "evicts" ? 0.95 : 1);
    if (added < leastAdded || seconds <= 0 || isFull) return [];
    const bytesPerSecond = added / seconds;
    return [
      { ...memory, added, bytesPerSecond, secondsLeft: Math.ceil((memory.limit - memory.used) / bytesPerSecond) },
    ];
  });
  return topOf(forecasts, 1, ({ secondsLeft }) => -secondsLeft)[0];
}

/** A cache is meant to fill up. */
export function severityOf({ whenFull, secondsLeft }: Forecast): Severity {
  if (whenFull === "evicts" || secondsLeft > WEEK) return "info";
  return secondsLeft < 3_600 ? "critical" : "warning";
}

export function describeForecast({ whenFull, secondsLeft, limit }: Forecast): string {
  const [what, then] = {
    refuses: ["maxmemory", "writes fail with OOM"],
    evicts: ["maxmemory", "Redis evicts keys"],
    killed: ["the host's memory", "the kernel may kill Redis"],
  }[whenFull];
  return `At this rate ${what} (${size(limit)}) is full in ${duration(secondsLeft)}, and then ${then}.`;
}
