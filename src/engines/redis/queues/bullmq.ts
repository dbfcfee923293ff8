import { count, duration } from "../../../core/format.ts";
import type { Reply } from "../../../core/tool.ts";
import { topOf } from "../../../core/totals.ts";
import { keyFields, shortName } from "../diagnosis/names.ts";
import { type Found, found } from "../diagnosis/server.ts";
import { type BullQueue, countWorkers, type FailedJob, failedJobs, keyIn, readQueue } from "./bullmq-state.ts";
import { type Context, type Inspect, severityOf } from "./queue.ts";

const SHOWN = 5;
const DEEP = 1_000;
const HOARD = 10_000;

function readyJobs({ counts, overdue }: BullQueue): number {
  return counts.waiting + counts.paused + counts.prioritized + overdue.jobs;
}

/** The one reason why jobs wait, if they do. */
function backlog(queue: BullQueue, workers: number | undefined, context: Context): Found[] {
  const { counts, concurrency = Infinity, limitedFor, active } = queue;
  const ready = readyJobs(queue);
  const waited = Math.max(queue.oldestWaitingSeconds ?? 0, queue.overdue.seconds);
  const waiting = `${count(ready, "job waits", "jobs wait")}${waited > 0 ? `, the oldest for ${duration(waited)}` : ""}`;
  const evidence = { waiting: ready, active: counts.active, workers };
  if (queue.isPaused) {
    const next = "If that is not meant, call queue.resume() from the application.";
    return found(ready > 0 ? "warning" : "info", `The queue is paused, and ${waiting}.`, evidence, next);
  }
  // Some hosts forbid client names, so a lock or a recent check also counts as a worker.
  const showsLife = queue.hasRecentWorker || active.some(({ isLocked }) => isLocked);
  const isLate = waited >= context.staleSeconds;
  if (ready > 0 && !workers && (!showsLife || (workers === 0 && !active.some(({ isLocked }) => isLocked)))) {
    const next = "Start the workers, and check that they use this Redis, database, prefix and queue name.";
    const severity = showsLife ? "warning" : severityOf(waited, context);
    return found(severity, `No worker is connected, and ${waiting}.`, evidence, next);
  }
  if (ready === 0 || !(isLate || ready >= DEEP)) return [];
  const [cause, next] =
    counts.active >= concurrency
      ? [`The queue's global concurrency of ${concurrency} is used up.`, "Raise it with queue.setGlobalConcurrency()."]
      : limitedFor !== undefined
        ? [
            `A rate limiter is active for another ${duration(limitedFor / 1000)}.`,
            "Raise the limit, or add jobs more slowly.",
          ]
        : counts.active === 0
          ? [
              "Workers are connected but take no job.",
              "Check whether the workers are paused or hung, and restart them.",
            ]
          : ["The workers are busy and do not keep up.", "Add workers, or raise their concurrency."];
  return found(isLate ? "warning" : "info", `${waiting}. ${cause}`, evidence, next);
}

function stuckJobs(key: Buffer, { active }: BullQueue, { staleSeconds }: Context): Found[] {
  const stalled = active.filter(({ isLocked }) => !isLocked);
  const slow = active.filter(({ isLocked, seconds }) => isLocked && seconds >= 5 * staleSeconds);
  const evidenceOf = (jobs: typeof active): Reply => ({
    jobs: topOf(jobs, SHOWN, ({ seconds }) => seconds).map(({ id, seconds }) => ({
      ...keyFields(keyIn(key, id)),
      seconds,
    })),
  });
  const ofStalled = found(
    "warning",
    `${count(stalled.length, "job is", "jobs are")} stalled: active without a lock, so the worker died or blocked its event loop.`,
    evidenceOf(stalled),
    "A running worker puts them back within its stalledInterval, so start one. redis_get_value on a job's key shows its data.",
  );
  const ofSlow = found(
    "warning",
    `${count(slow.length, "job has", "jobs have")} been running for over ${duration(5 * staleSeconds)} on a live worker, and may hang.`,
    evidenceOf(slow),
    "redis_get_value on a job's key shows its data. Give the processor a timeout.",
  );
  return [...(stalled.length > 0 ? ofStalled : []), ...(slow.length > 0 ? ofSlow : [])];
}

/** Reasons that differ only in numbers and ids are one reason. */
function groupFailures(key: Buffer, jobs: FailedJob[]): Reply[] {
  const withReason = jobs.filter(({ reason }) => reason !== null);
  const groups = Map.groupBy(withReason, ({ reason }) =>
    reason
      ?.toString("latin1", 0, 200)
      .replace(/\S+@\S+|[\w-]*\d[\w-]*/g, (word) => (/^[1-5]\d\d$/.test(word) ? word : "#")),
  );
  // A status code tells reasons apart, unless there are so many that they are just numbers.
  const merged =
    groups.size > 2 * SHOWN
      ? [...Map.groupBy(groups, ([text]) => text?.replace(/\d+/g, "#")).values()].map((alike) =>
          alike.flatMap(([, own]) => own),
        )
      : groups.values();
  return topOf(merged, SHOWN, ({ length }) => length).map((group) => {
    const latest = topOf(group, 1, ({ seconds }) => -seconds)[0] as FailedJob;
    return {
      jobs: group.length,
      reason: shortName(latest.reason as Buffer),
      job_name: latest.name && shortName(latest.name),
      ...keyFields(keyIn(key, latest.id)),
      seconds_ago: latest.seconds,
    };
  });
}

function failures(jobs: FailedJob[], total: number, reasons: Reply[]): Found[] {
  const [latest] = jobs;
  if (!latest) return [];
  const recent = jobs.filter(({ seconds }) => seconds < 3_600).length;
  return found(
    recent >= 5 ? "warning" : "info",
    `${count(total, "job has", "jobs have")} failed, ${recent === jobs.length && total > recent ? "at least " : ""}${recent} in the last hour, the latest ${duration(latest.seconds)} ago.`,
    { failed: total, commonest: reasons[0] },
    reasons.length > 0
      ? "See failure_reasons. redis_get_value on a job's key gives its stack trace. After the fix, call queue.retryJobs()."
      : "Call redis_inspect_queue with evidence.queue for the reasons.",
  );
}

function hoarding({ counts }: BullQueue): Found[] {
  const kept = counts.completed + counts.failed;
  if (kept < HOARD) return [];
  return found(
    kept >= 10 * HOARD ? "warning" : "info",
    `The queue keeps ${count(kept, "finished job")}, each in a key that never expires.`,
    { completed: counts.completed, failed: counts.failed },
    "Set removeOnComplete and removeOnFail, and call queue.clean() once.",
  );
}

export const inspectBullmq: Inspect = async (key, context) => {
  const { call, primaries, now, isBrief } = context;
  const queue = await readQueue(call, key, now);
  const workers = await countWorkers(call, primaries, key);
  const failed = await failedJobs(call, key, now, !isBrief);
  const reasons = groupFailures(key, failed);
  const { paused, ...counts } = queue.counts;
  return {
    state: {
      // Since version 6 the jobs of a paused queue stay in `wait`.
      counts: { ...counts, waiting: counts.waiting + paused },
      paused: queue.isPaused,
      workers,
      stalled: queue.active.filter(({ isLocked }) => !isLocked).length,
      overdue_delayed: queue.overdue.jobs,
      oldest_waiting_seconds: queue.oldestWaitingSeconds,
      last_finished_seconds: queue.lastFinishedSeconds,
      failure_reasons: reasons,
      failures_sampled: failed.length < counts.failed ? failed.length : undefined,
    },
    findings: [
      ...backlog(queue, workers, context),
      ...stuckJobs(key, queue, context),
      ...failures(failed, counts.failed, reasons),
      ...hoarding(queue),
    ],
    unchecked: workers === undefined ? ["Clients cannot be listed, so workers were not counted."] : [],
  };
};
