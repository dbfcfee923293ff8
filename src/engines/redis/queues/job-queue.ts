import { count, duration } from "../../../core/format.ts";
import type { Reply } from "../../../core/tool.ts";
import { sumOf, topOf } from "../../../core/totals.ts";
import { showShort } from "../diagnosis/names.ts";
import { type DraftFinding, found } from "../diagnosis/server.ts";
import { failureReasons } from "./failures.ts";
import type { ActiveJob, Library, QueueSnapshot } from "./library.ts";
import {
  DEEP,
  type InspectionContext,
  mayRepair,
  type Queue,
  type QueueInspection,
  repairCall,
  SHOWN,
  severityOfWait,
} from "./queue.ts";
import { type Bytes, toBuffer } from "./stored-values.ts";

const HOARD = 10_000;

type InspectedQueue = { queue: Queue; library: Library; snapshot: QueueSnapshot; context: InspectionContext };
/** A finding, with its few words for a list of queues. */
type QueueFault = DraftFinding & { label: string; jobId?: Bytes };

function labelled(label: string, findings: DraftFinding[]): QueueFault[] {
  return findings.map((finding) => ({ ...finding, label }));
}

/** The next step for a model, and for a person. */
function repairSteps(
  { queue, library, context }: InspectedQueue,
  action: "resume" | "retry",
  before: string,
  state?: string,
): [string, string] {
  const byHand = `${before}run: ${library.commands[action]}`;
  const isOurs = mayRepair(context) && (action === "retry" ? library.repairs : library.repairs?.pausing) !== undefined;
  return [isOurs ? before + repairCall(queue, { action, state }) : byHand, byHand];
}

/** The one reason why jobs wait, if they do. */
function backlog(subject: InspectedQueue): QueueFault[] {
  const { library, snapshot, context } = subject;
  const { counts, workers, active, overdue, limit } = snapshot;
  // A scheduler needs some seconds to see that a job is due.
  const due = overdue && overdue.seconds >= Math.min(context.staleSeconds, 30) ? overdue : { jobs: 0, seconds: 0 };
  const ready = counts.waiting + (counts.prioritized ?? 0) + due.jobs;
  const waited = Math.max(snapshot.oldestWaitingSeconds ?? 0, due.seconds);
  const waiting = `${count(ready, "job waits", "jobs wait")}${waited > 0 ? `, the oldest for ${duration(waited)}` : ""}`;
  const evidence = { waiting: ready, active: counts.active, workers };
  if (snapshot.isPaused) {
    const steps = repairSteps(subject, "resume", "If that is not meant, ");
    return labelled(
      "paused",
      found(ready > 0 ? "warning" : "info", `The queue is paused, and ${waiting}.`, evidence, ...steps),
    );
  }
  if (ready === 0) return [];
  // Some hosts forbid client names, so a job in hand or a recent trace also counts as a worker.
  const isWorking = active.some(({ isStalled }) => !isStalled);
  const isLate = waited >= context.staleSeconds;
  const start = `Start a worker on this Redis, database and prefix: ${library.commands.start}`;
  const isUnattended = workers === undefined ? isLate && !snapshot.hasRecentWorker : workers === 0;
  if (!isWorking && (isUnattended || snapshot.isUntouched)) {
    const summary = `${workers === 0 ? "No worker is connected" : "No worker takes its jobs"}, and ${waiting}.`;
    const severity = snapshot.hasRecentWorker ? "warning" : severityOfWait(waited, context);
    return labelled("no worker", found(severity, summary, evidence, start));
  }
  if (!isLate && ready < DEEP) return [];
  const { cause, next } =
    limit ??
    (counts.active === 0
      ? {
          cause: "Workers are connected but take no job.",
          next: `They are paused or hung. Restart them: ${library.commands.start}`,
        }
      : { cause: "The workers are busy and do not keep up.", next: `Add a worker: ${library.commands.start}` });
  return labelled("backlog", found(isLate ? "warning" : "info", `${waiting}. ${cause}`, evidence, next));
}

function jobsIn(active: ActiveJob[]): number {
  return sumOf(active, ({ jobs = 1 }) => jobs);
}

function stuckJobs({ library, snapshot: { active }, context }: InspectedQueue): QueueFault[] {
  const { staleSeconds, isBrief } = context;
  const stalled = active.filter(({ isStalled }) => isStalled);
  const hanging = active.filter(({ isStalled, seconds = 0 }) => !isStalled && seconds >= 5 * staleSeconds);
  const evidenceOf = (jobs: ActiveJob[]): Reply => ({
    jobs: topOf(jobs, isBrief ? 1 : SHOWN, ({ seconds = 0 }) => seconds).map(({ id, key, seconds }) => ({
      id: id && showShort(context.call, toBuffer(id)),
      key: key && !(isBrief && id) ? showShort(context.call, toBuffer(key)) : undefined,
      seconds,
    })),
  });
  const ofStalled = found(
    "warning",
    `${count(jobsIn(stalled), "job is", "jobs are")} stalled: ${library.stalled.meaning}.`,
    evidenceOf(stalled),
    `${library.stalled.fate} Start one: ${library.commands.start}`,
  );
  const [longest] = topOf(hanging, 1, ({ seconds = 0 }) => seconds);
  const ofHanging = found(
    "warning",
    `${count(jobsIn(hanging), "job has", "jobs have")} been on a live worker for over ${duration(5 * staleSeconds)}, and may hang.`,
    evidenceOf(hanging),
    `To end it: ${library.commands.hanging}`,
  );
  return [
    ...labelled(`${jobsIn(stalled)} stalled`, stalled.length > 0 ? ofStalled : []),
    ...labelled(`${jobsIn(hanging)} hanging`, hanging.length > 0 ? ofHanging : []).map((fault) => ({
      ...fault,
      jobId: longest?.id,
    })),
  ];
}

function failures(subject: InspectedQueue, [commonest]: Reply[]): QueueFault[] {
  const { failures: jobs, counts } = subject.snapshot;
  const { failed = 0, retry = 0 } = counts;
  if (failed + retry === 0) return [];
  const ages = jobs.flatMap(({ seconds }) => seconds ?? []);
  const recent = ages.filter((seconds) => seconds < 3_600).length;
  const isPart = recent === jobs.length && failed + retry > recent;
  const when =
    ages.length > 0
      ? `, ${isPart ? "at least " : ""}${recent} in the last hour, the latest ${duration(Math.min(...ages))} ago`
      : "";
  const again = retry > 0 ? ` ${count(retry, "of them", "of them")} will be tried again.` : "";
  const [next, advice] = repairSteps(subject, "retry", "Fix the cause, then ", failed === 0 ? "retry" : undefined);
  return labelled(
    `${failed + retry} failed`,
    found(
      recent >= 5 ? "warning" : "info",
      `${count(failed + retry, "job has", "jobs have")} failed${when}.${again}`,
      { failed, retry: retry || undefined, commonest: commonest && { ...commonest, traceback: undefined } },
      next,
      advice,
    ),
  );
}

function hoarding({ queue, library, snapshot: { counts }, context }: InspectedQueue): QueueFault[] {
  const { completed = 0, failed = 0 } = counts;
  const { clean } = library.commands;
  if (!clean || completed + failed < HOARD) return [];
  const state = completed >= failed ? "completed" : "failed";
  const advice = `${clean} Then run: ${library.commands.remove.replace("failed", state)}`;
  return labelled(
    "keeps finished jobs",
    found(
      completed + failed >= 10 * HOARD ? "warning" : "info",
      `The queue keeps ${count(completed + failed, "finished job")}, each in a key that never expires.`,
      { completed, failed },
      mayRepair(context) ? `${clean} Then ${repairCall(queue, { action: "remove", state })}` : advice,
      advice,
    ),
  );
}

/** The line that `next` ends with, ready to run. Only names that need no quoting in any language are put in. */
function filledIn(next: string, { queue, library }: InspectedQueue, id = ""): string | undefined {
  const line = Object.values(library.commands).find((command) => next.endsWith(command) && /NAME|ID/.test(command));
  const isPlain = [queue.name, id || "none"].every((word) => /^\w[\w.:-]{0,99}$/.test(word));
  return isPlain ? line?.replace(/\b(NAME|ID)\b/g, (word) => (word === "ID" ? id : queue.name)) : undefined;
}

/** The state and findings of a library's queue. */
export async function inspectJobQueue(
  queue: Queue,
  library: Library,
  context: InspectionContext,
): Promise<QueueInspection> {
  const snapshot = await library.read(queue, context);
  const { counts, workers, active, overdue } = snapshot;
  const subject = { queue, library, snapshot, context };
  const reasons = context.isBrief ? [] : await failureReasons(snapshot.failures, library, context.call);
  const faults = [...backlog(subject), ...stuckJobs(subject), ...failures(subject, reasons), ...hoarding(subject)];
  const { waiting, prioritized = 0, failed, retry } = counts;
  const name = showShort(context.call, toBuffer(queue.name));
  return {
    state: {
      name,
      counts,
      paused: snapshot.isPaused,
      workers,
      stalled: jobsIn(active.filter(({ isStalled }) => isStalled)),
      overdue_delayed: overdue?.jobs,
      oldest_waiting_seconds: snapshot.oldestWaitingSeconds,
      ...snapshot.more,
      failure_reasons: reasons,
      failures_sampled: snapshot.failures.length < (failed ?? 0) + (retry ?? 0) ? snapshot.failures.length : undefined,
    },
    brief: {
      waiting: waiting + prioritized,
      active: counts.active,
      retry: retry || undefined,
      failed,
      workers,
      faults: faults.map(({ label }) => label).join(", ") || undefined,
    },
    findings: faults.map(({ label: _, jobId, ...finding }) => {
      const namesQueue = finding.next.includes("NAME") || finding.advice?.includes("NAME");
      const run = context.isBrief ? undefined : filledIn(finding.next, subject, jobId);
      return { ...finding, evidence: { name: namesQueue ? name : undefined, ...finding.evidence, run } };
    }),
    unchecked: snapshot.unchecked,
  };
}
