import { duration, percent } from "../../../../core/format.ts";
import type { Resp } from "../../command.ts";
import { clockOf } from "../facts.ts";
import { type Found, found, type Server, Unchecked } from "../server.ts";
import { busiestCommands } from "./commands.ts";

const SLOW_FORK = "Save less often, move saving to a replica, and turn off transparent huge pages.";
const CAUSES: [event: RegExp, next: string][] = [
  [/^command/, "Call redis_diagnose with checks [commands] to see which command it was."],
  [/^fast-command/, "A command that is always quick was held up, so the host is short of CPU or is swapping."],
  [/^fork/, SLOW_FORK],
  [/^(aof|rdb)/, "The disk is slow or shared. Use appendfsync everysec and no-appendfsync-on-rewrite yes."],
  [/^expire/, "Many or large keys expired at once. Add jitter to TTLs and set lazyfree-lazy-expire yes."],
  [/^eviction/, "Many or large keys were evicted at once. Set lazyfree-lazy-eviction yes, or raise maxmemory."],
];

async function spikes(server: Server): Promise<Found[]> {
  const events = (await server.read("LATENCY", "LATEST")) as Resp[][];
  if (events.length === 0 && (await server.config("latency-monitor-threshold")) === "0") {
    throw new Unchecked("The latency monitor is off. Set latency-monitor-threshold to 100 to record stalls.");
  }
  const now = await clockOf(server);
  return events.flatMap(([name, time, latest, worst]) => {
    const [event, age] = [String(name), Math.max(0, now - Number(time))];
    if (Number(worst) < 50) return [];
    const isRecent = age < 3_600 && Number(latest) >= 50;
    return found(
      !isRecent ? "info" : Number(latest) >= 1_000 && age < 900 ? "critical" : "warning",
      `The event ${event} stalled Redis for ${latest} ms, ${duration(age)} ago. Its worst was ${worst} ms.`,
      { event, latest_ms: Number(latest), worst_ms: Number(worst), seconds_ago: age },
      CAUSES.find(([pattern]) => pattern.test(event))?.[1] ?? "Read LATENCY DOCTOR in redis-cli.",
    );
  });
}

async function slowFork(server: Server): Promise<Found[]> {
  const milliseconds = Math.round((await server.info()).number("latest_fork_usec") / 1000);
  if (!(milliseconds >= 100)) return [];
  const summary = `The last fork, for a save or a replica, stopped Redis for ${milliseconds} ms.`;
  return found("warning", summary, { fork_ms: milliseconds }, SLOW_FORK);
}

async function saturation(server: Server): Promise<Found[]> {
  const info = await server.info();
  const thread = "used_cpu_sys_main_thread" in info.text ? "_main_thread" : "";
  const busy = info.rate(`used_cpu_sys${thread}`) + info.rate(`used_cpu_user${thread}`);
  if (!(busy > 0.8)) return [];
  return found(
    "warning",
    `Redis's one command thread is ${percent(Math.min(busy, 1))} busy, so every client waits.`,
    { commands_per_second: Math.round(info.rate("total_commands_processed")), busiest: busiestCommands(info, "rate") },
    "Cut down the commands in evidence.busiest, send reads to replicas, or shard.",
  );
}

export const latency = [spikes, slowFork, saturation];
