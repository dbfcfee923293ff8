import { sumOf } from "../../../core/totals.ts";
import type { Info } from "./info.ts";

/** What an analysis sends for each key, beside MEMORY USAGE. */
const ANALYSIS = ["scan", "type", "pttl"];
/** They look at a key without using its value, and Redis counts each as a hit or a miss all the same. */
const INSPECTIONS = [
  ...["type", "pttl", "strlen", "hlen", "llen", "scard", "zcard", "xlen", "pfcount"],
  ...["getrange", "hscan", "hrandfield", "xinfo", "xpending", "object", "dump"],
];
/** What monitors and connection pools send, which says nothing about the application's work. */
const OBSERVERS = [
  ...["info", "config", "client", "slowlog", "latency", "memory", "cluster", "command", "pubsub", "monitor"],
  ...["hello", "auth", "select", "ping", "dbsize", "time", "role", "replconf"],
];

/** `name` is the command without its subcommand. */
export type CommandCost = { command: string; name: string; calls: number; usec: number };
/** Since the server's start, or for each second of the window. */
export type Period = "number" | "rate";

export function commandCosts(info: Info, period: Period): CommandCost[] {
  return Object.keys(info.text)
    .filter((field) => field.startsWith("cmdstat_"))
    .map((field) => {
      const command = field.slice("cmdstat_".length);
      const [name = command] = command.split("|");
      return { command, name, calls: info[period](field, "calls"), usec: info[period](field, "usec") };
    })
    .filter(({ calls }) => calls > 0);
}

/** Our own commands in the window: the INFO that opened it, and an analysis that runs beside this call. */
function ownInWindow(info: Info): CommandCost[] {
  const costs = commandCosts(info, "rate");
  const isAnalysing = costs.some(({ name }) => name === "memory");
  return costs.filter(({ name }) => name === "info" || (isAnalysing && (name === "memory" || ANALYSIS.includes(name))));
}

/** The totals do not say who sent a command, so one that we send too counts only if others are sending it now. */
export function applicationCosts(info: Info, period: Period): CommandCost[] {
  const own = ownInWindow(info).map(({ command }) => command);
  return commandCosts(info, period).filter(({ command, name }) => {
    if (OBSERVERS.includes(name) || own.includes(command)) return false;
    return !(name === "scan" || INSPECTIONS.includes(name)) || info.rate(`cmdstat_${command}`, "calls") > 0;
  });
}

export function commandsPerSecond(info: Info): number {
  return Math.max(0, info.rate("total_commands_processed") - sumOf(ownInWindow(info), ({ calls }) => calls));
}

/** The share of the window's command time that was ours. */
export function ownShareOfTime(info: Info): number {
  const own = ownInWindow(info).filter(({ name }) => name !== "info");
  return sumOf(own, ({ usec }) => usec) / (sumOf(commandCosts(info, "rate"), ({ usec }) => usec) || 1);
}

/** Hits and misses, without those of looking at keys. */
export function lookupsOf(info: Info): { hits: number; misses: number } {
  const costs = commandCosts(info, "number");
  const callsOf = (test: (name: string) => boolean): number =>
    sumOf(costs, ({ name, calls }) => (test(name) ? calls : 0));
  const misses = info.number("keyspace_misses");
  const counted = info.number("keyspace_hits") + misses - callsOf((name) => INSPECTIONS.includes(name));
  // Before Redis 7.2, SCAN with TYPE counts a hit for each key. Only MGET commonly makes more lookups than calls.
  const isBounded = costs.length > 0 && !costs.some(({ name }) => name === "mget");
  const most = isBounded ? callsOf((name) => !INSPECTIONS.includes(name) && !OBSERVERS.includes(name)) : Infinity;
  const lookups = Math.max(0, Math.min(counted, most));
  return { hits: Math.max(0, lookups - misses), misses: Math.min(misses, lookups) };
}
