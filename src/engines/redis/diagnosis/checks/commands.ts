import { count, duration, percent } from "../../../../core/format.ts";
import type { Reply } from "../../../../core/tool.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import type { Resp } from "../../command.ts";
import { isInsidePrefix } from "../../guard/check.ts";
import { keysOf } from "../../guard/effects.ts";
import { keywordOf, parseCommand } from "../../guard/parse.ts";
import { entryOf } from "../../guard/table.ts";
import { clientName } from "../client.ts";
import { clockOf } from "../facts.ts";
import { labelOf, shapeOf } from "../keyspace/shape.ts";
import { keyFields, shortName } from "../names.ts";
import { type Found, found, type Info, optional, type Server, Unchecked } from "../server.ts";

const SLOW_MS = 10;
const MAX_SLOW_GROUPS = 4;
/** What this tool and other monitors send, which says nothing about the application. */
const OBSERVERS = /^(info|config|client|slowlog|latency|memory|cluster|command|hello|auth|ping|dbsize|time|replconf)\b/;

const REMEDIES: [command: RegExp, next: string][] = [
  [/^KEYS$/, "Replace KEYS with SCAN in that client. redis_scan_keys lists the same keys safely."],
  [/^(DEL|FLUSH)/, "Use UNLINK or FLUSH with ASYNC, or set lazyfree-lazy-user-del yes."],
  [/^(EVAL|FCALL)/, "A script blocks Redis while it runs. Give it less to do in each call."],
  [/^(SAVE|DEBUG)$/, "Find that client and stop it. BGSAVE saves without blocking."],
  [
    /^(HGETALL|HKEYS|HVALS|SMEMBERS|[LXZ](REV)?RANGE)/,
    "Read in pages (HSCAN, SSCAN, a short range). redis_describe_key gives the key's size.",
  ],
];

type Slow = { name: string; key?: Buffer; time: number; ms: number; address?: string; client?: string };

function remedyFor(name: string): string {
  const otherwise = "Check the size of its keys with redis_describe_key, and have the client do less in each command.";
  return REMEDIES.find(([pattern]) => pattern.test(name))?.[1] ?? otherwise;
}

/** The first argument that is surely a key. Any other might be a value. */
function firstKey(command: Buffer[]): Buffer | undefined {
  const name = keywordOf(command[0]);
  if (name === "KEYS") return command[1];
  if (/^(EVAL|FCALL)/.test(name)) return Number(String(command[2])) > 0 ? command[3] : undefined;
  const entry = entryOf(command);
  if (!entry) return undefined;
  try {
    return keysOf(parseCommand(entry, command))[0]?.key as Buffer | undefined;
  } catch {
    // The slow log cuts long commands short, and then they no longer parse.
    return /^[{!+-]*key\b/.test(entry.syntax) ? command[entry.words.length] : undefined;
  }
}

function slowOf([, time, microseconds, command, address, client]: Resp[], { call }: Server): Slow {
  const key = firstKey(command as Buffer[]);
  return {
    name: keywordOf((command as Buffer[])[0]),
    key: key && isInsidePrefix(key, call.settings) ? key : undefined,
    time: Number(time),
    ms: Number(microseconds) / 1000,
    address: address?.toString(),
    client: client?.toString(),
  };
}

function patternOf({ key }: Slow): string {
  return key ? labelOf(shapeOf(key.toString("latin1"))) : "";
}

function slowFinding(entries: Slow[], now: number, { call }: Server): Found[] {
  const worst = topOf(entries, 1, ({ ms }) => ms)[0] as Slow;
  const age = Math.max(0, now - Math.max(...entries.map(({ time }) => time)));
  const lately = sumOf(entries, ({ time, ms }) => (now - time < 900 ? ms : 0));
  const isOneKey = entries.every(({ key }) => String(key) === String(worst.key));
  const subject = worst.key && (worst.name === "KEYS" ? { match: shortName(worst.key) } : keyFields(worst.key));
  return found(
    lately >= 2_000 ? "critical" : age < 86_400 ? "warning" : "info",
    `${worst.name} blocked Redis ${count(entries.length, "time")}, for up to ${Math.round(worst.ms)} ms, last ${duration(age)} ago.`,
    {
      command: worst.name,
      ...subject,
      pattern: isOneKey ? undefined : shortName(patternOf(worst)),
      client: { address: worst.address, name: clientName(worst.client, call) },
      total_ms: Math.round(sumOf(entries, ({ ms }) => ms)),
    },
    remedyFor(worst.name),
  );
}

async function slowLog(server: Server): Promise<Found[]> {
  const log = (await server.read("SLOWLOG", "GET", "128")) as Resp[][];
  if (log.length === 0 && Number(await optional(server.config("slowlog-log-slower-than"))) < 0) {
    throw new Unchecked("The slow log is off. Set slowlog-log-slower-than to 10000.");
  }
  const now = await clockOf(server);
  const slow = log.map((entry) => slowOf(entry, server)).filter(({ ms }) => ms >= SLOW_MS);
  const groups = Map.groupBy(slow, (entry) => `${entry.name} ${entry.name === "KEYS" ? "" : patternOf(entry)}`);
  // What blocked Redis in the last hour comes before a larger stall of last month.
  const weightOf = (entries: Slow[]): number => sumOf(entries, ({ time, ms }) => (now - time < 3_600 ? ms : ms / 1000));
  return topOf(groups.values(), MAX_SLOW_GROUPS, weightOf).flatMap((entries) => slowFinding(entries, now, server));
}

function commandCosts(info: Info, period: "number" | "rate"): { command: string; calls: number; usec: number }[] {
  return Object.keys(info.text)
    .filter((field) => field.startsWith("cmdstat_"))
    .map((field) => ({
      command: field.slice(8),
      calls: info[period](field, "calls"),
      usec: info[period](field, "usec"),
    }))
    .filter(({ command, calls }) => calls > 0 && !OBSERVERS.test(command));
}

/** The commands that took most of Redis's time, since the start (`number`) or just now (`rate`). */
export function busiestCommands(info: Info, period: "number" | "rate"): Reply[] {
  const costs = commandCosts(info, period);
  const total = sumOf(costs, ({ usec }) => usec) || 1;
  return topOf(costs, 3, ({ usec }) => usec).map(({ command, calls, usec }) => ({
    command,
    time_share: percent(usec / total),
    [period === "rate" ? "per_second" : "calls"]: Math.round(calls),
    mean_us: Math.round(usec / calls),
  }));
}

/** Commands that cost much in sum, though each may stay under the slow log's threshold. */
async function expensive(server: Server): Promise<Found[]> {
  const info = await server.info();
  const costs = commandCosts(info, "number");
  const total = sumOf(costs, ({ usec }) => usec);
  return costs.flatMap(({ command, calls, usec }) => {
    const isCostly = command !== "scan" && usec / calls >= 1_000 && usec >= total / 5;
    if (calls < 20 || !(isCostly || command === "keys")) return [];
    const name = command.toUpperCase();
    const rate = info.rate(`cmdstat_${command}`, "calls");
    return found(
      isCostly || rate > 0 ? "warning" : "info",
      `${name} took ${percent(usec / total)} of all command time: ${count(calls, "call")} of ${(usec / calls / 1000).toFixed(1)} ms each.`,
      { command: name, calls, total_ms: Math.round(usec / 1000), per_second_now: Math.round(rate) },
      remedyFor(name),
    );
  });
}

const ERRORS: Record<string, string> = {
  NOAUTH: "A client has no password. ACL LOG in redis-cli names it.",
  WRONGPASS: "A client has a wrong password. ACL LOG in redis-cli names it.",
  READONLY: "Clients write to this replica, as after a failover. Point them at the primary.",
  WRONGTYPE: "Two parts of the application use one key for different types. See evidence.failing_commands.",
  CROSSSLOT: "Keys that are used together need the same {tag}.",
};

async function errors(server: Server): Promise<Found[]> {
  const info = await server.info();
  const failing = Object.keys(info.text)
    .filter((field) => field.startsWith("cmdstat_"))
    .filter((field) => info.rate(field, "failed_calls") + info.rate(field, "rejected_calls") > 0)
    .map((field) => field.slice(8));
  return Object.entries(ERRORS).flatMap(([error, next]) => {
    const rate = info.rate(`errorstat_${error}`, "count");
    const evidence = {
      error,
      total: info.number(`errorstat_${error}`, "count"),
      failing_commands: failing.slice(0, 5),
    };
    return rate > 0 ? found("warning", `Clients get ${count(rate, `${error} error`)} a second.`, evidence, next) : [];
  });
}

export const commands = [slowLog, expensive, errors];
