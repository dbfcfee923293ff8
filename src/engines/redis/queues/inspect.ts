import { Failure } from "../../../core/failure.ts";
import { type Finding, type NotChecked, rankFindings } from "../../../core/findings.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Arg, Resp } from "../command.ts";
import { limitOf } from "../diagnosis/facts.ts";
import { shortName } from "../diagnosis/names.ts";
import { type Found, found, optional, serverAt } from "../diagnosis/server.ts";
import { ask, layoutOf, type RedisCall } from "../dialect.ts";
import { inspectBullmq } from "./bullmq.ts";
import { discoverQueues, identify } from "./discover.ts";
import { inspectList } from "./list.ts";
import type { Context, Queue } from "./queue.ts";
import { inspectStream } from "./stream.ts";

export const DEFAULT_STALE_SECONDS = 60;
const DISCOVERY_MS = 10_000;
const MAX_FINDINGS = 10;
const INSPECTORS = { stream: inspectStream, list: inspectList, bullmq: inspectBullmq };

type Report = { queue: Queue; state: Reply; findings: Finding[]; notChecked: NotChecked[] };

async function evictable({ primaries }: Context): Promise<Found[]> {
  const limits = await Promise.all(primaries.map((server) => optional(limitOf(server))));
  const { policy } = limits.find((each) => each?.limit && each.policy.startsWith("allkeys")) ?? {};
  if (!policy) return [];
  const summary = `The policy ${policy} may evict a queue's keys when memory is full, and jobs then vanish without an error.`;
  return found("warning", summary, { policy }, "Set maxmemory-policy noeviction, or keep queues apart from the cache.");
}

async function inspect(queue: Queue, context: Context & { now: number }, more: Found[]): Promise<Report> {
  const {
    state,
    findings,
    unchecked = [],
  } = await INSPECTORS[queue.kind](queue.key, context).catch((error) => {
    if (!context.isBrief || !(error instanceof Failure) || error.code !== "server_error") throw error;
    return { state: {}, findings: [], unchecked: ["A queue could not be read. redis_inspect_queue gives the cause."] };
  });
  return {
    queue,
    state,
    findings: [...findings, ...more].map(({ severity, summary, evidence, next }) => {
      return { check: "queues", severity, summary, evidence: { queue: shortName(queue.key), ...evidence }, next };
    }),
    notChecked: unchecked.map((reason) => ({ check: "queues", reason })),
  };
}

export async function inspectAll(queues: Queue[], context: Context): Promise<Report[]> {
  const [time] = await ask(context.call, [["TIME"]]);
  const [seconds, microseconds] = Array.isArray(time) ? time.map((part: Resp) => Number(String(part))) : [];
  const now = seconds ? seconds * 1000 + Math.floor((microseconds ?? 0) / 1000) : Date.now();
  const ofServer = queues.length > 0 ? await evictable(context) : [];
  return Promise.all(queues.map((queue, at) => inspect(queue, { ...context, now }, at === 0 ? ofServer : [])));
}

function showBriefly({ queue, state, findings }: Report): Reply {
  const { length, depth, group_count: groups, counts = {}, workers } = state;
  const { waiting, active, failed } = counts as Reply;
  const { kind, key } = queue;
  return {
    key: shortName(key),
    kind,
    length,
    depth,
    groups,
    waiting,
    active,
    failed,
    workers,
    findings: findings.length,
  };
}

export async function inspectQueue(
  key: Arg | undefined,
  staleSeconds: number | undefined,
  call: RedisCall,
): Promise<Reply> {
  const primaries = (await layoutOf(call)).primaries.map((node) => serverAt(call, node, 0));
  const context = { call, primaries, staleSeconds: staleSeconds ?? DEFAULT_STALE_SECONDS, isBrief: key === undefined };
  const { queues, isComplete } =
    key === undefined
      ? await discoverQueues(call, DISCOVERY_MS)
      : { queues: [await identify(call, key)], isComplete: true };
  const reports = await inspectAll(queues, context);
  const findings = rankFindings(reports.flatMap((report) => report.findings));
  const notChecked = [
    ...new Map(reports.flatMap((report) => report.notChecked).map((each) => [each.reason, each])).values(),
  ];
  const ending = {
    omitted_findings: findings.length > MAX_FINDINGS ? findings.length - MAX_FINDINGS : undefined,
    not_checked: notChecked.length > 0 ? notChecked : undefined,
  };
  const [only] = reports;
  if (key !== undefined && only) {
    const { queue, state } = only;
    return {
      key: shortName(queue.key),
      kind: queue.kind,
      findings: findings.slice(0, MAX_FINDINGS),
      ...state,
      ...ending,
    };
  }
  return {
    findings: findings.slice(0, MAX_FINDINGS),
    queues: reports.toSorted((a, b) => b.findings.length - a.findings.length).map(showBriefly),
    ...ending,
    hint: `${isComplete ? "" : "There may be more queues. "}Pass a key for details. A list shows only if it is named like a queue and has a backlog.`,
  };
}
