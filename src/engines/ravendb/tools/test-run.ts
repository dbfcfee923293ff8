import { Failure, refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { jsonBytes } from "../../../core/truncate.ts";
import { maskRefusal } from "../../../core/values/mask-arguments.ts";
import type { Masks } from "../../../core/values/masks.ts";
import type { RavenCall } from "../dialect.ts";
import { NO_DELETES } from "../guard/script.ts";
import { countMasks, isSameJson } from "../json.ts";
import type { ReadOp } from "../operations.ts";
import { maskCopies } from "./copied-secrets.ts";
import { describeChange } from "./diff.ts";
import { getDocument } from "./fetch.ts";
import { COMPUTED_FROM_ROUNDED, checkRounding } from "./patch-rounding.ts";
import { maskRenamed, type Renames } from "./renamed-secrets.ts";

/** The only things that a patch may do beside changing its own document and reading. */
const SIDE_EFFECTS = ["PutDocument", "IncrementCounter", "IncrementTimeSeries"];

/** What a patch did to one document in the server's test mode. */
export type Trial = {
  status: string;
  before: Reply;
  after: Reply;
  sideEffects?: Reply;
  output?: unknown[];
  isChange: boolean;
  mayRound: boolean;
};

type TestOp = Extract<ReadOp, { id: string }>;

/** A script's error can quote the document, so it is masked as the document would be. */
async function explained(error: unknown, id: string, call: RavenCall): Promise<never> {
  if (!(error instanceof Failure) || error.code !== "server_error") throw error;
  const message = maskCopies(call.masks, await getDocument(call, id), error.message);
  throw new Failure(error.code, message.includes(id) ? message : `On ${id}: ${message}`, error.hint);
}

/** Refuses a patch that does what none may. Gives undefined if the document is gone. */
export async function tryPatch(op: TestOp, call: RavenCall): Promise<Trial | undefined> {
  const run = await call.read(op).catch((error) => explained(error, op.id, call));
  if (!run?.OriginalDocument) return undefined;
  const before = run.OriginalDocument;
  const after = run.ModifiedDocument ?? before;
  const { Actions = {}, Info, Output } = run.Debug ?? {};
  const effects = Object.entries(Actions).filter(([name, done]) => done.length > 0 && !/^(Load|Get)/.test(name));
  const unexpected = effects.find(([name]) => !SIDE_EFFECTS.includes(name));
  if (unexpected) throw refused(`In its test run the script did this: ${unexpected[0]}.`, NO_DELETES);
  if (countMasks([after, effects]) > countMasks(before)) throw maskRefusal("What the script writes");
  const output = Info ?? Output;
  return {
    status: run.Status,
    before,
    after,
    sideEffects: effects.length > 0 ? Object.fromEntries(effects) : undefined,
    output: output?.length ? output : undefined,
    isChange: effects.length > 0 || !isSameJson(before, after),
    mayRound: checkRounding(op.id, before, { after, puts: Actions.PutDocument }, Boolean(Actions.LoadDocument?.length)),
  };
}

export function describeTrial(trial: Trial, renames: Renames, room: number, masks: Masks): Reply {
  const masked = (record: Reply): Reply => maskCopies(masks, trial.before, maskRenamed(masks, record, renames));
  const extras = masked({ side_effects: trial.sideEffects, output: trial.output });
  const roomForDiff = Math.max(room - jsonBytes(extras), room / 2);
  return {
    status: trial.status,
    rounding: trial.mayRound ? COMPUTED_FROM_ROUNDED : undefined,
    ...describeChange(masked(trial.before), masked(trial.after), roomForDiff, masks),
    ...extras,
  };
}
