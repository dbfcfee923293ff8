import type { Settings } from "../../../config/table.ts";
import { Failure } from "../../../core/failure.ts";
import { decodeCursor } from "../cursor.ts";
import type { RedisCall } from "../dialect.ts";

const MAX_HELD_SCANS = 8;

/** One long scan, over any number of calls. Its totals are too large for a cursor, which only names it. */
type HeldScan<State> = {
  id: string;
  state: State;
  /** Ends when the call that is using it does. */
  turn: Promise<unknown>;
};

/** By environment, oldest first. */
export type HeldScans<State> = WeakMap<Settings, HeldScan<State>[]>;

function gone(): Failure {
  return new Failure(
    "conflict",
    "That scan is no longer held: it failed, was pushed out by newer ones, or belongs to another process.",
    "Start again without cursor. A larger seconds finishes in fewer calls.",
  );
}

/**
 * Lends `work` a new run, or the one that the cursor names. `work` gets the id for its next cursor. Calls take turns,
 * so a cursor that is used twice counts nothing twice.
 */
export async function withHeldScan<State, Result>(
  call: RedisCall,
  { held, job, cursor, start }: { held: HeldScans<State>; job: unknown[]; cursor?: string; start(): Promise<State> },
  work: (state: State, id: string, isResumed: boolean) => Promise<Result>,
): Promise<Result> {
  const runs = held.get(call.settings) ?? [];
  held.set(call.settings, runs);
  const [id] = decodeCursor(job, cursor) ?? [];
  const run: HeldScan<State> | undefined = id
    ? runs.find((each) => each.id === id)
    : { id: crypto.randomUUID().slice(0, 8), state: await start(), turn: Promise.resolve() };
  if (!run) throw gone();
  if (!id && runs.push(run) > MAX_HELD_SCANS) runs.shift();
  const result = run.turn.then(() => {
    if (id && !runs.includes(run)) throw gone();
    return work(run.state, run.id, id !== undefined);
  });
  run.turn = result.catch(() => runs.includes(run) && runs.splice(runs.indexOf(run), 1));
  return result;
}
