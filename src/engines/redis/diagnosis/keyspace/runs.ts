import type { Settings } from "../../../../config/table.ts";
import { Failure } from "../../../../core/failure.ts";
import { decodeCursor } from "../../cursor.ts";
import type { RedisCall } from "../../dialect.ts";
import { requireUnchanged } from "../../read/sweep.ts";
import { type Census, startCensus } from "./census.ts";

const MAX_RUNS = 8;

/** One analysis, over any number of calls. Its totals are too large for a cursor, which only names it. */
export type Run = {
  id: string;
  census: Census;
  /** Ends when the call that is using it does. */
  turn: Promise<unknown>;
};

/** By environment, oldest first. */
const runsOf = new WeakMap<Settings, Run[]>();

function gone(): Failure {
  return new Failure(
    "conflict",
    "That analysis is no longer held: it failed, was pushed out by newer ones, or belongs to another process.",
    "Start again without cursor. A larger seconds finishes in fewer calls.",
  );
}

async function startRun(call: RedisCall, pattern: string, runs: Run[]): Promise<Run> {
  const census = await startCensus(call, pattern);
  const run = { id: crypto.randomUUID().slice(0, 8), census, turn: Promise.resolve() };
  if (runs.push(run) > MAX_RUNS) runs.shift();
  return run;
}

/** Lends `work` a new run, or the one that the cursor names. A cursor that is used twice counts no key twice. */
export async function withRun<T>(
  call: RedisCall,
  { job, pattern, cursor }: { job: unknown[]; pattern: string; cursor?: string },
  work: (run: Run) => Promise<T>,
): Promise<T> {
  const runs = runsOf.get(call.settings) ?? [];
  runsOf.set(call.settings, runs);
  const [id] = decodeCursor(job, cursor) ?? [];
  const run = id ? runs.find((each) => each.id === id) : await startRun(call, pattern, runs);
  if (!run) throw gone();
  const result = run.turn.then(async () => {
    if (!runs.includes(run) && id) throw gone();
    if (id) await requireUnchanged(call, run.census.sweep);
    return work(run);
  });
  run.turn = result.catch(() => runs.includes(run) && runs.splice(runs.indexOf(run), 1));
  return result;
}
