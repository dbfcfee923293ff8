import { count, duration, percent } from "../../../../core/format.ts";
import { arrayOf } from "../../replies.ts";
import { commandsPerSecond, ownShareOfTime } from "../own-load.ts";
import { type CheckedServer, type DraftFinding, found, Unchecked } from "../server.ts";
import { secondsNow } from "../server-facts.ts";
import { afterWatch } from "../wording.ts";
import { busiestCommands } from "./commands.ts";

/** The share of its time that the command thread works. */
const LOAD = { busy: 0.3, saturated: 0.8 };

function slowForkStep({ cli }: CheckedServer): string {
  return `Turn off transparent huge pages, and move saving to a replica or save less often: ${cli("CONFIG", "SET", "save", "3600 1")}.`;
}

/** By how the event's name starts. */
const CAUSES: Record<string, (server: CheckedServer) => string> = {
  command: ({ cli }) => `The findings on commands say which it was, as does ${cli("SLOWLOG", "GET", "10")}.`,
  fast: () => "A command that is always quick was held up, so the host is short of CPU or is swapping.",
  fork: slowForkStep,
  aof: ({ cli }) => `The disk is slow or shared. Run ${cli("CONFIG", "SET", "no-appendfsync-on-rewrite", "yes")}.`,
  rdb: () => "The disk is slow or shared. Give Redis one of its own.",
  expire: ({ cli }) =>
    `Many or large keys expired at once. Add jitter to TTLs, and run ${cli("CONFIG", "SET", "lazyfree-lazy-expire", "yes")}.`,
  eviction: ({ cli }) =>
    `Many or large keys were evicted at once. Run ${cli("CONFIG", "SET", "lazyfree-lazy-eviction", "yes")}.`,
};

async function spikes(server: CheckedServer): Promise<DraftFinding[]> {
  const events = arrayOf(await server.read("LATENCY", "LATEST")).map(arrayOf);
  if (events.length === 0 && (await server.config("latency-monitor-threshold")) === "0") {
    throw new Unchecked(
      `The latency monitor is off. To record stalls, run ${server.cli("CONFIG", "SET", "latency-monitor-threshold", "100")}.`,
    );
  }
  const now = await secondsNow(server);
  return events.flatMap(([name, time, latest, worst]) => {
    const [event, age] = [String(name), Math.max(0, now - Number(time))];
    if (Number(worst) < 50) return [];
    const isRecent = age < 3_600 && Number(latest) >= 50;
    return found(
      !isRecent ? "info" : Number(latest) >= 1_000 && age < 900 ? "critical" : "warning",
      `The event ${event} stalled Redis for ${latest} ms, ${duration(age)} ago. Its worst was ${worst} ms.`,
      { event, latest_ms: Number(latest), worst_ms: Number(worst), seconds_ago: age },
      CAUSES[event.split("-")[0] ?? ""]?.(server) ?? `Run ${server.cli("LATENCY", "DOCTOR")}.`,
    );
  });
}

async function slowFork(server: CheckedServer): Promise<DraftFinding[]> {
  const milliseconds = Math.round((await server.info()).number("latest_fork_usec") / 1000);
  if (!(milliseconds >= 100)) return [];
  const summary = `The last fork, for a save or a replica, stopped Redis for ${milliseconds} ms.`;
  return found("warning", summary, { fork_ms: milliseconds }, slowForkStep(server));
}

async function saturation(server: CheckedServer): Promise<DraftFinding[]> {
  const info = await server.info();
  const thread = "used_cpu_sys_main_thread" in info.text ? "_main_thread" : "";
  // With Valkey's I/O threads the main thread spins while it waits, so its CPU time says nothing.
  const working =
    "used_active_time_main_thread" in info.text && info.text.io_threads_active === "1"
      ? info.rate("used_active_time_main_thread")
      : info.rate(`used_cpu_sys${thread}`) + info.rate(`used_cpu_user${thread}`);
  const busy = Math.min(1, working * (1 - ownShareOfTime(info)));
  const rate = commandsPerSecond(info);
  const isSaturated = busy > LOAD.saturated;
  if (!(busy > LOAD.busy || rate >= 10_000)) return [];
  return found(
    isSaturated ? "warning" : "info",
    `Redis's one command thread is ${percent(busy)} busy with ${count(rate, "command")} a second${isSaturated ? ", so every client waits" : ""}.`,
    { commands_per_second: Math.round(rate), busiest: busiestCommands(info, "rate") },
    ...afterWatch("Cut down the busiest commands, send reads to replicas, or shard."),
  );
}

export const latency = [spikes, slowFork, saturation];
