import * as v from "valibot";
import { duration, KB, MB, size } from "../../../../core/format.ts";
import { newId } from "../../../../core/state/database.ts";
import type { Stamp } from "../../../../core/state/history.ts";
import { describeForecast, type Forecast, forecastOf, MemorySchema, memoryOf, severityOf } from "../forecast.ts";
import { type Info, keyCounts } from "../info.ts";
import { type CheckedServer, type DraftFinding, found } from "../server.ts";
import { megabytes } from "../server-facts.ts";

/** A rise within one call is reported only if it is this steep, and goes on for a second window. */
const SUDDEN = { leastBytes: 32 * KB, fullWithinSeconds: 1_800, confirmMs: 1_000 };
/** Between calls, less than this is what buffers come and go by. */
const GRADUAL = { leastBytes: MB, shareOfUsed: 0.01, fullWithinSeconds: 30 * 86_400 };

function findingFor(forecast: Forecast, seconds: number, server: CheckedServer): DraftFinding[] {
  const { used, limit, added, whenFull, bytesPerSecond, secondsLeft } = forecast;
  const more =
    whenFull === "killed"
      ? ""
      : ` To gain time, run ${server.cli("CONFIG", "SET", "maxmemory", megabytes(limit * 2))}.`;
  return found(
    severityOf(forecast),
    `Memory grew by ${size(added)} in ${duration(seconds)}. ${describeForecast(forecast)}`,
    {
      used_bytes: used,
      limit_bytes: limit,
      bytes_per_second: Math.round(bytesPerSecond),
      seconds_until_full: secondsLeft,
    },
    `redis_watch with what traffic names who writes, and redis_analyze_keyspace, called twice, the pattern that grows.${more}`,
    `Find the pattern that grows, and fix what writes it.${more}`,
  );
}

async function suddenGrowth(server: CheckedServer): Promise<DraftFinding[]> {
  function steepRise(info: Info, leastPerSecond: number): Forecast | undefined {
    const now = memoryOf(server.node, info);
    const [current, rise] = [keyCounts(info), keyCounts(info, "rate")];
    const counts = { keys: current.keys - rise.keys, expiring: current.expiring - rise.expiring };
    const before = now.map((memory) => ({ ...memory, ...counts, used: memory.used - info.rate("used_memory") }));
    const forecast = forecastOf(before, now, 1, leastPerSecond);
    return forecast && forecast.secondsLeft < SUDDEN.fullWithinSeconds ? forecast : undefined;
  }
  const info = await server.info();
  // A replica grows as its primary does, or while it loads.
  const first = info.text.role === "master" && info.text.loading !== "1" && steepRise(info, SUDDEN.leastBytes);
  if (!first) return [];
  const second = steepRise(await server.infoAfter(SUDDEN.confirmMs), SUDDEN.leastBytes);
  return second ? findingFor(second, 1, server) : [];
}

/** The latest run, and then ones that are each at least twice as old. */
function backInTime(earlier: Stamp[]): Stamp[] {
  const chosen: Stamp[] = [];
  const ageOf = (stamp: Stamp | undefined): number => (stamp ? Date.now() - stamp.time : 0);
  for (const stamp of earlier.toReversed()) if (ageOf(stamp) >= 2 * ageOf(chosen.at(-1))) chosen.push(stamp);
  return chosen;
}

/** Saves how full the server is, and compares with the latest diagnosis since which that has changed. */
async function gradualGrowth(server: CheckedServer): Promise<DraftFinding[]> {
  const info = await server.info();
  const now = info.text.role === "master" ? memoryOf(server.node, info) : [];
  const [memory] = now;
  if (!memory) return [];
  const entry = { id: newId("run"), time: Date.now(), isExact: true, totals: memory };
  const { earlier } = await server.call.history.record(["memory", server.node], entry, backInTime);
  const past = earlier.flatMap(({ time, totals }) =>
    v.is(MemorySchema, totals) ? [{ memory: totals, seconds: (entry.time - time) / 1000 }] : [],
  );
  const least = Math.max(GRADUAL.leastBytes, memory.used * GRADUAL.shareOfUsed);
  const changed = past.find((each) => Math.abs(memory.used - each.memory.used) >= least);
  const forecast = changed && forecastOf([changed.memory], now, changed.seconds, least);
  if (!forecast || forecast.secondsLeft > GRADUAL.fullWithinSeconds) return [];
  // Growth that has stopped since the latest run predicts nothing.
  const goesOn =
    past[0] && forecastOf([past[0].memory], now, past[0].seconds, (forecast.bytesPerSecond * past[0].seconds) / 3);
  if (!goesOn) return [];
  // Only growth that is seen to go on within this call is critical.
  return findingFor(forecast, changed.seconds, server).map((each) => ({
    ...each,
    severity: each.severity === "critical" ? "warning" : each.severity,
  }));
}

/** It runs before the other checks, whose replies would count as growth. */
export async function filling(server: CheckedServer): Promise<DraftFinding[]> {
  const [sudden, gradual] = await Promise.all([suddenGrowth(server), gradualGrowth(server)]);
  return sudden.length > 0 ? sudden : gradual;
}
