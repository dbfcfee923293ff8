import type { Channel, Reply } from "../dialect.ts";
import { invalid } from "../failure.ts";
import { unlessUnavailable } from "../state/database.ts";
import type { JobBatch, JobRecord, JobStore } from "../state/job-store.ts";
import type { JournalReader } from "../state/journal.ts";

/** How long a call stays with its job before it answers. Clients give up on a call after a minute or so. */
export const FOLLOW_MS = 20_000;
const LOOK_MS = 100;
const MAX_LISTED = 30;

/** A job that this process runs, or ran and could not store. */
export type OwnJob = { record: JobRecord; target: string; ended: Promise<void>; stop(reason: string): void };

/** What a tool may do with the jobs of its target. It sees only those inside its own key prefix. */
export type Jobs = {
  list(): Promise<Reply[]>;
  /** Throws if there is no such job. */
  find(id: string): Promise<JobRecord>;
  batches(id: string): AsyncGenerator<JobBatch>;
  /** Waits until the job has ended or the time is up, reporting its progress. */
  follow(id: string, channel: Channel, milliseconds?: number): Promise<Reply>;
  stop(id: string, channel: Channel): Promise<Reply>;
};

/** A job has one undo record, over all of its runs. */
export function undoIdOf(jobId: string): string {
  return `u${jobId.slice(1)}`;
}

function isInside(inner: string[], outer: string[]): boolean {
  if (outer.length === 0) return true;
  return inner.length > 0 && inner.every((prefix) => outer.some((start) => prefix.startsWith(start)));
}

export function createJobs(
  store: JobStore,
  journal: JournalReader,
  own: Map<string, OwnJob>,
  { target, fence }: { target: string; fence: string[] },
): Jobs {
  const ownRecords = (): JobRecord[] => [...own.values()].flatMap((job) => (job.target === target ? job.record : []));

  async function describe(job: JobRecord): Promise<Reply> {
    const { id, about, scope, expected, done, skipped, skippedSample, state, reason } = job;
    const undo = await journal.find(undoIdOf(id)).catch(unlessUnavailable);
    return {
      ...scope,
      job_id: id,
      ...about,
      state,
      reason,
      finished: state === "finished",
      done,
      skipped,
      skipped_keys: skippedSample.length > 0 ? skippedSample : undefined,
      previewed: state === "finished" ? undefined : expected,
      undo_id: undo?.id,
    };
  }

  async function find(id: string): Promise<JobRecord> {
    const job = ownRecords().find((each) => each.id === id) ?? (await store.find(id));
    if (job && isInside(job.fence, fence)) return job;
    throw invalid("There is no such job on this server.", "Call again without job_id to list the jobs.");
  }

  async function follow(id: string, { signal, progress }: Channel, milliseconds = FOLLOW_MS): Promise<Reply> {
    const deadline = Date.now() + milliseconds;
    const ended = own.get(id)?.ended;
    for (let job = await find(id); ; job = await find(id)) {
      const handled = job.done + job.skipped;
      progress(handled, job.expected === undefined ? undefined : Math.max(job.expected, handled));
      if (job.state !== "running" || signal.aborted || Date.now() >= deadline) return describe(job);
      await Promise.race([Bun.sleep(LOOK_MS), ...(ended ? [ended] : [])]);
    }
  }

  return {
    async list() {
      const stored = (await store.list(MAX_LISTED).catch(unlessUnavailable)) ?? [];
      const jobs = new Map([...stored, ...ownRecords()].map((job) => [job.id, job]));
      const visible = [...jobs.values()].filter((job) => isInside(job.fence, fence)).sort((a, b) => b.time - a.time);
      const rows = visible.slice(0, MAX_LISTED).map(async (job) => ({
        tool: job.tool,
        ...(await describe({ ...job, skippedSample: [] })),
        age_seconds: Math.round((Date.now() - job.time) / 1000),
      }));
      return Promise.all(rows);
    },
    find,
    batches: store.batches,
    follow,
    async stop(id, channel) {
      if ((await find(id)).state === "running") {
        const job = own.get(id);
        if (job) job.stop(STOPPED_AS_ASKED);
        else await store.askToStop(id);
      }
      return follow(id, channel);
    },
  };
}

export const STOPPED_AS_ASKED = "It was asked to stop.";
