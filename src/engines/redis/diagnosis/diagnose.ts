import { Failure } from "../../../core/failure.ts";
import { type Finding, type NotChecked, rankFindings } from "../../../core/findings.ts";
import { duration } from "../../../core/format.ts";
import type { Reply } from "../../../core/tool.ts";
import { sumOf } from "../../../core/totals.ts";
import { type Layout, layoutOf, type RedisCall } from "../dialect.ts";
import { CHECKS, type CheckName } from "./check-names.ts";
import { clients } from "./checks/clients.ts";
import { cluster, imbalance } from "./checks/cluster.ts";
import { busiestCommands, commands } from "./checks/commands.ts";
import { config } from "./checks/config.ts";
import { checkKeyspace } from "./checks/keyspace.ts";
import { latency } from "./checks/latency.ts";
import { eviction, memory } from "./checks/memory.ts";
import { persistence } from "./checks/persistence.ts";
import { checkQueues } from "./checks/queues.ts";
import { replication } from "./checks/replication.ts";
import { search } from "./checks/search.ts";
import { sentinel } from "./checks/sentinel.ts";
import { keyCounts } from "./facts.ts";
import { type CheckResult, type Found, type Info, optional, type Server, serverAt, Unchecked } from "./server.ts";

const WINDOW_MS = 500;
const MAX_FINDINGS = 15;
const MAX_NAMED_NODES = 10;

type Probe = (server: Server) => Promise<Found[]>;
const PROBES = {
  memory,
  eviction,
  latency,
  commands,
  clients,
  replication,
  persistence,
  config,
  search,
  cluster,
  sentinel,
};

function isOutage(error: unknown): error is Failure {
  return error instanceof Failure && (error.code === "unavailable" || error.code === "timeout");
}

/** Runs one part of a check, so that what it cannot read costs only that part. */
async function attempt(check: CheckName, work: () => Promise<CheckResult>, call: RedisCall): Promise<CheckResult> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Unchecked || error instanceof Failure)) throw error;
    const denied = /^NOPERM.*'([\w|]+)' command/.exec(error.message)?.[1]?.toUpperCase();
    const reason = denied ? `${denied} is denied to this Redis user.` : call.redact(error.message).slice(0, 200);
    return { findings: [], notChecked: [{ check, reason }] };
  }
}

function probesFor(name: CheckName, server: Server, layout: Layout): Probe[] {
  if (name === "keyspace" || name === "queues") return [];
  const isSentinel = layout.sentinels.includes(server.node);
  const applies = name === "sentinel" ? isSentinel : !isSentinel && (name !== "cluster" || layout.kind === "cluster");
  return applies ? PROBES[name] : [];
}

/** A finding for a server that gives no answers. */
async function outageOf(server: Server, layout: Layout): Promise<Finding | undefined> {
  const { node, call } = server;
  const error = await server.read("INFO", "all").then(
    () => undefined,
    (cause: unknown) => cause,
  );
  if (!isOutage(error)) return undefined;
  const isBusy = error.message.startsWith("BUSY");
  if (layout.kind === "standalone" && !isBusy) throw error;
  const role = layout.primaries.includes(node) ? "primary" : layout.replicas.includes(node) ? "replica" : "sentinel";
  return {
    check: isBusy ? "latency" : layout.kind,
    severity: role === "primary" ? "critical" : "warning",
    summary: isBusy
      ? "A script is blocking Redis, so every other command fails with BUSY."
      : `A ${role} does not answer.`,
    evidence: { node, error: isBusy ? undefined : call.redact(error.message) },
    next: isBusy
      ? "Run SCRIPT KILL or FUNCTION KILL in redis-cli. Once the script has written, only SHUTDOWN NOSAVE stops it."
      : "Check that the server at evidence.node runs and is in reach.",
  };
}

/** What several nodes report alike is one finding. */
function joinAlike(findings: Finding[]): Finding[] {
  const groups = Map.groupBy(findings, (each) => JSON.stringify({ ...each, evidence: { ...each.evidence, node: 0 } }));
  return [...groups.values()].map((group) => {
    const first = group[0] as Finding;
    if (group.length === 1) return first;
    const nodes = group.slice(0, MAX_NAMED_NODES).map(({ evidence }) => evidence.node);
    return { ...first, evidence: { ...first.evidence, node: undefined, nodes: nodes[0] ? nodes : undefined } };
  });
}

/** Within a severity the checks take turns, so that many findings of one kind cannot push out another kind. */
function ranked(findings: Finding[]): Finding[] {
  const groups = Map.groupBy(findings, ({ check, severity }) => `${check} ${severity}`).values();
  const turns = [...groups].flatMap((group) => group.map((finding, turn) => ({ finding, turn })));
  return rankFindings(turns.sort((a, b) => a.turn - b.turn).map(({ finding }) => finding));
}

function joinReasons(notChecked: NotChecked[]): NotChecked[] {
  return [...Map.groupBy(notChecked, ({ check }) => check)].map(([check, own]) => ({
    check,
    reason: [...new Set(own.map(({ reason }) => reason))].slice(0, 4).join(" "),
  }));
}

/** The primaries' main figures, added up. */
function overviewOf(infos: Info[]): Reply {
  const [first] = infos;
  if (!first) return {};
  const sum = (amountOf: (info: Info) => number): number | undefined => {
    const total = sumOf(infos, amountOf);
    return Number.isNaN(total) ? undefined : Math.round(total);
  };
  const uptime = Math.min(...infos.map((info) => info.number("uptime_in_seconds")));
  return {
    period: {
      counters_seconds: uptime,
      rates_seconds: WINDOW_MS / 1000,
      note: `Totals cover the ${duration(uptime)} since ${infos.length > 1 ? "the latest start of a primary" : "Redis started"}, or less after CONFIG RESETSTAT.`,
    },
    overview: {
      version: first.text.valkey_version ?? first.text.redis_version,
      role: first.text.role === "slave" ? "replica" : "primary",
      used_bytes: sum((info) => info.number("used_memory")),
      maxmemory: sum((info) => info.number("maxmemory")),
      policy: first.text.maxmemory_policy,
      keys: sum((info) => keyCounts(info).keys),
      clients: sum((info) => info.number("connected_clients")),
      commands_per_second: sum((info) => info.number("instantaneous_ops_per_sec")),
      most_expensive_commands: busiestCommands(first, "number"),
    },
  };
}

export async function diagnose(asked: CheckName[] | undefined, call: RedisCall): Promise<Reply> {
  const names = CHECKS.filter((name) => !asked?.length || asked.includes(name));
  const layout = await layoutOf(call, true);
  const nodes = [...layout.primaries, ...layout.replicas, ...layout.sentinels];
  const all = nodes.map((node) => serverAt(call, node, WINDOW_MS));
  const outages = await Promise.all(all.map((server) => outageOf(server, layout)));
  const servers = all.filter((_, at) => !outages[at]);
  const primaries = servers.filter(({ node }) => layout.primaries.includes(node));
  // The window closes before anything else is asked, so that the rates are the application's and not this call's.
  await Promise.allSettled(servers.map((server) => server.info()));

  function run(check: CheckName, work: () => Promise<Found[]>, node?: string): Promise<CheckResult> {
    const complete = (each: Found): Finding => ({ check, ...each, evidence: { node, ...each.evidence } });
    return attempt(check, async () => ({ findings: (await work()).map(complete), notChecked: [] }), call);
  }
  const outcomes = await Promise.all(
    names.flatMap((name) => [
      ...servers.flatMap((server) =>
        probesFor(name, server, layout).map((probe) =>
          run(name, () => probe(server), nodes.length > 1 ? server.node : undefined),
        ),
      ),
      ...(name === "cluster" && layout.kind === "cluster" ? [run(name, () => imbalance(primaries))] : []),
    ]),
  );
  const isWhole = primaries.length === layout.primaries.length;
  for (const [name, check] of [
    ["keyspace", checkKeyspace],
    ["queues", checkQueues],
  ] as const) {
    if (!names.includes(name) || call.signal.aborted) continue;
    const skipped = { findings: [], notChecked: [{ check: name, reason: "A primary does not answer." }] };
    outcomes.push(isWhole ? await attempt(name, () => check(call, primaries), call) : skipped);
  }

  const infos = await Promise.all(primaries.map((server) => optional(server.info()).catch(() => undefined)));
  const ofOutages = outages.filter((outage) => outage !== undefined);
  const findings = ranked(joinAlike([...ofOutages, ...outcomes.flatMap((outcome) => outcome.findings)]));
  return {
    findings: findings.slice(0, MAX_FINDINGS),
    omitted_findings: findings.length > MAX_FINDINGS ? findings.length - MAX_FINDINGS : undefined,
    not_checked: joinReasons(outcomes.flatMap((outcome) => outcome.notChecked)),
    topology: layout.kind,
    nodes: nodes.length > 1 ? nodes.length : undefined,
    ...overviewOf(infos.filter((info) => info !== undefined)),
    hint: findings.length > MAX_FINDINGS ? "Name fewer checks to see the findings that were left out." : undefined,
  };
}
