import { count, duration, percent } from "../../../../core/format.ts";
import type { Reply } from "../../../../core/tool.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import type { Resp } from "../../command.ts";
import { CLIENT_NAME } from "../../driver/server.ts";
import { isInsidePrefix } from "../../guard/check.ts";
import { keywordOf } from "../../guard/parse.ts";
import { arrayOf, buffersOf } from "../../replies.ts";
import { clientName } from "../client.ts";
import { keysIn } from "../command-keys.ts";
import type { Info } from "../info.ts";
import { patternOfOne } from "../keyspace/label.ts";
import { keyFields, showShort } from "../names.ts";
import { applicationCosts, type Period } from "../own-load.ts";
import { type CheckedServer, type DraftFinding, found, optional, Unchecked } from "../server.ts";
import { secondsNow } from "../server-facts.ts";
import { afterWatch } from "../wording.ts";

const SLOW_MS = 10;
const MAX_SLOW_GROUPS = 4;

const REMEDIES: [commands: string, step: (server: CheckedServer) => string][] = [
  ["KEYS", () => "Replace KEYS with SCAN in that client."],
  [
    "DEL",
    ({ cli }) =>
      `Use UNLINK in that client, or make DEL do the same with ${cli("CONFIG", "SET", "lazyfree-lazy-user-del", "yes")}.`,
  ],
  [
    "FLUSHDB FLUSHALL",
    ({ cli }) => `Add ASYNC in that client, or run ${cli("CONFIG", "SET", "lazyfree-lazy-user-flush", "yes")}.`,
  ],
  [
    "EVAL EVALSHA EVAL_RO EVALSHA_RO FCALL FCALL_RO",
    () => "A script blocks Redis while it runs. Give it less to do in each call.",
  ],
  ["SAVE DEBUG", () => "Stop that client. BGSAVE saves without blocking."],
  [
    "HGETALL HKEYS HVALS SMEMBERS LRANGE XRANGE XREVRANGE ZRANGE ZREVRANGE ZRANGEBYSCORE ZREVRANGEBYSCORE ZRANGEBYLEX",
    () => "Have that client read in pages: HSCAN, SSCAN or a short range.",
  ],
];

type Slow = { name: string; key?: Buffer; time: number; ms: number; address?: string; client?: string };

function remedyFor(name: string, server: CheckedServer): string {
  const [, step] = REMEDIES.find(([commands]) => commands.split(" ").includes(name)) ?? [];
  return step?.(server) ?? "Have that client do less in each command, or split the keys that it works on.";
}

function slowOf(entry: Resp, { call }: CheckedServer): Slow {
  const [, time, microseconds, words, address, client] = arrayOf(entry);
  const command = buffersOf(words);
  const name = keywordOf(command[0]);
  const key = name === "KEYS" ? command[1] : keysIn(command)[0];
  return {
    name,
    key: key && isInsidePrefix(key, call.settings) ? key : undefined,
    time: Number(time),
    ms: Number(microseconds) / 1000,
    address: address?.toString(),
    client: client?.toString(),
  };
}

function patternOf({ key }: Slow, { call }: CheckedServer): string {
  return key ? patternOfOne(key, call.masks) : "";
}

function slowFinding(entries: Slow[], now: number, server: CheckedServer): DraftFinding[] {
  const [worst] = topOf(entries, 1, ({ ms }) => ms);
  if (!worst) return [];
  const age = Math.max(0, now - Math.max(...entries.map(({ time }) => time)));
  const lately = sumOf(entries, ({ time, ms }) => (now - time < 900 ? ms : 0));
  const isOneKey = entries.every(({ key }) => String(key) === String(worst.key));
  const subject =
    worst.key &&
    (worst.name === "KEYS" ? { match: showShort(server.call, worst.key) } : keyFields(worst.key, server.call));
  return found(
    lately >= 2_000 ? "critical" : age < 86_400 ? "warning" : "info",
    `${worst.name} blocked Redis ${count(entries.length, "time")}, for up to ${Math.round(worst.ms)} ms, last ${duration(age)} ago.`,
    {
      command: worst.name,
      ...subject,
      pattern: isOneKey ? undefined : showShort(server.call, patternOf(worst, server)),
      client: { address: worst.address, name: clientName(worst.client, server.call) },
      total_ms: Math.round(sumOf(entries, ({ ms }) => ms)),
    },
    remedyFor(worst.name, server),
  );
}

async function slowLog(server: CheckedServer): Promise<DraftFinding[]> {
  const log = arrayOf(await server.read("SLOWLOG", "GET", "128"));
  if (log.length === 0 && Number(await optional(server.config("slowlog-log-slower-than"))) < 0) {
    throw new Unchecked(
      `The slow log is off. To turn it on, run ${server.cli("CONFIG", "SET", "slowlog-log-slower-than", "10000")}.`,
    );
  }
  const now = await secondsNow(server);
  const slow = log
    .map((entry) => slowOf(entry, server))
    .filter(({ ms, client }) => ms >= SLOW_MS && client !== CLIENT_NAME);
  const groups = Map.groupBy(slow, (entry) => `${entry.name} ${entry.name === "KEYS" ? "" : patternOf(entry, server)}`);
  // What blocked Redis in the last hour comes before a larger stall of last month.
  const weightOf = (entries: Slow[]): number => sumOf(entries, ({ time, ms }) => (now - time < 3_600 ? ms : ms / 1000));
  return topOf(groups.values(), MAX_SLOW_GROUPS, weightOf).flatMap((entries) => slowFinding(entries, now, server));
}

/** The commands that took most of Redis's time, since the start (`number`) or just now (`rate`). */
export function busiestCommands(info: Info, period: Period): Reply[] {
  const costs = applicationCosts(info, period);
  const total = sumOf(costs, ({ usec }) => usec) || 1;
  return topOf(costs, 3, ({ usec }) => usec).map(({ command, calls, usec }) => ({
    command,
    time_share: percent(usec / total),
    [period === "rate" ? "per_second" : "calls"]: Math.round(calls),
    mean_us: Math.round(usec / calls),
  }));
}

/** Commands that cost much in sum, though each may stay under the slow log's threshold. */
async function expensive(server: CheckedServer): Promise<DraftFinding[]> {
  const info = await server.info();
  const costs = applicationCosts(info, "number");
  const total = sumOf(costs, ({ usec }) => usec);
  return costs.flatMap(({ command, calls, usec }) => {
    const isCostly = command !== "scan" && usec / calls >= 1_000 && usec >= total / 5;
    if (calls < 20 || !(isCostly || command === "keys")) return [];
    const name = command.toUpperCase();
    const rate = applicationCosts(info, "rate").find((cost) => cost.command === command)?.calls ?? 0;
    return found(
      isCostly || rate > 0 ? "warning" : "info",
      `${name} took ${percent(usec / total)} of all command time: ${count(calls, "call")} of ${(usec / calls / 1000).toFixed(1)} ms each.`,
      { command: name, calls: Math.round(calls), total_ms: Math.round(usec / 1000), per_second_now: Math.round(rate) },
      ...afterWatch(remedyFor(name, server)),
    );
  });
}

const ERRORS: Record<string, (server: CheckedServer) => string> = {
  NOAUTH: ({ cli }) => `A client has no password. ${cli("ACL", "LOG")} names it.`,
  WRONGPASS: ({ cli }) => `A client has a wrong password. ${cli("ACL", "LOG")} names it.`,
  READONLY: () => "Clients write to this replica, as after a failover. Point them at the primary.",
  WRONGTYPE: () => "Two parts of the application use one key for different types. Give one of them other keys.",
  CROSSSLOT: () => "Keys that are used together need the same {tag}.",
};

async function errors(server: CheckedServer): Promise<DraftFinding[]> {
  const info = await server.info();
  const failing = Object.keys(info.text)
    .filter((field) => field.startsWith("cmdstat_"))
    .filter((field) => info.rate(field, "failed_calls") + info.rate(field, "rejected_calls") > 0)
    .map((field) => field.slice(8));
  return Object.entries(ERRORS).flatMap(([error, step]) => {
    const rate = info.rate(`errorstat_${error}`, "count");
    if (!(rate > 0)) return [];
    const total = info.number(`errorstat_${error}`, "count");
    const evidence = { error, total, failing_commands: failing.slice(0, 5) };
    return found("warning", `Clients get ${count(rate, `${error} error`)} a second.`, evidence, step(server));
  });
}

export const commands = [slowLog, expensive, errors];
