import { serialize } from "node:v8";
import type { WriteResult, WriteTerms } from "../../../core/engine.ts";
import { asFailure, Failure, refused } from "../../../core/failure.ts";
import { sumOf } from "../../../core/totals.ts";
import type { Arg, Resp } from "../command.ts";
import type { CheckedChange as Change, CheckedPart as Part, Redis } from "../dialect.ts";
import type { Driver } from "../driver/driver.ts";
import { Dropped } from "../errors.ts";
import { show } from "../replies.ts";
import { type Batch, type Ran, runBatch } from "./batch.ts";
import { verify } from "./expectations.ts";
import { fetchByDatabase, idOf, inBatches, MAX_FETCH_BYTES } from "./queries.ts";
import { distinct, losingUses, MAX_UNDO_BYTES, undoObstacle, usesOf } from "./risk.ts";
import type { Snapshot } from "./snapshot.ts";
import { BATCH, type Survey, survey } from "./survey.ts";

/** An undo is all or nothing, so it stays one transaction for as long as that does not hold Redis up. */
const UNDO_BATCH = { keys: 1_000, bytes: 2 * MAX_UNDO_BYTES };

function slotOfPart(part: Part, db: number, driver: Driver): number {
  const [slot = 0, other] = new Set(usesOf([part], db).map(({ key }) => driver.slotOf(key)));
  if (other === undefined) return slot;
  throw refused(
    "In a cluster one command can change only keys of one slot, and these are in several. Nothing changed.",
    "Use one call for each key, or key names with the same {tag}.",
  );
}

function split(change: Change, keys: Survey, db: number, driver: Driver): Change[] {
  const size = change.isUndo ? UNDO_BATCH : BATCH;
  const idsOf = (part: Part): string[] => distinct(usesOf([part], db)).map(idOf);
  const weigh = (part: Part): number => sumOf(idsOf(part), (id) => keys.get(id)?.bytes ?? 0);
  const expectations = Map.groupBy(change.expect, idOf);
  return [...Map.groupBy(change.parts, (part) => slotOfPart(part, db, driver)).values()]
    .flatMap((parts) => inBatches(parts, size.keys, size.bytes, weigh))
    .map((parts) => ({ ...change, parts, expect: parts.flatMap(idsOf).flatMap((id) => expectations.get(id) ?? []) }));
}

/** A batch throws only before its write is sent, so one that met a dead connection or a moved slot can start over. */
async function runOnPrimary(driver: Driver, batch: Batch, isRetry = false): Promise<Ran | { unconfirmed: string }> {
  try {
    return await driver.withPrimary(usesOf(batch.change.parts, batch.db)[0]?.key, (connection) =>
      runBatch(connection, batch),
    );
  } catch (error) {
    const mayPass = error instanceof Dropped || (error instanceof Failure && error.message.startsWith("MOVED"));
    if (isRetry || !mayPass) throw error;
    return runOnPrimary(driver, batch, true);
  }
}

async function outcomeOf(
  { replies, snapshots, noUndo, failure }: Ran,
  { recorder }: WriteTerms,
): Promise<WriteResult<Redis>> {
  const saving = { data: serialize(snapshots), keyCount: snapshots.length, sampleKeys: [] };
  const saved = snapshots.length > 0 ? await recorder?.save(saving) : undefined;
  if (saved && "part" in saved) await recorder?.settle(saved.part, Buffer.alloc(0));
  return { answer: replies, noUndo: saved && "noUndo" in saved ? saved.noUndo : noUndo, failure };
}

/** Says exactly how far a write of several batches came. */
function stoppedPartWay(cause: Failure, done: Part[], total: number): Failure {
  if (done.length === 0) return cause;
  const message = `${cause.message.replace(" Nothing changed.", "")} It stopped after ${done.length} of ${total} keys.`;
  // These codes promise that nothing changed.
  const code = cause.code === "outcome_unknown" ? cause.code : "server_error";
  const doneKeys = done.map((part) => show(part.commands[0]?.[1] ?? ""));
  return new Failure(code, message, cause.hint, { ...cause.fields, done: done.length, done_keys: doneKeys });
}

/** Checks every key first, then writes batch by batch. */
async function applyInBatches(whole: Batch, driver: Driver, terms: WriteTerms): Promise<WriteResult<Redis>> {
  const { change, db, features } = whole;
  const fetch = fetchByDatabase((other, commands) => {
    const keyOf = (at: number): Arg | undefined =>
      commands[at]?.[/^(MEMORY|XINFO)$/.test(String(commands[at]?.[0])) ? 2 : 1];
    return driver.read({ db: other, commands, keyOf, maxBytes: MAX_FETCH_BYTES });
  });
  const uses = usesOf(change.parts, db);
  const keys = await survey(distinct(uses), features, fetch);
  await verify(change.expect, keys, features, fetch);
  let noUndo = change.isUndo ? undefined : undoObstacle(uses, keys, features, Infinity);
  if (noUndo && !whole.confirmed && losingUses(uses, keys).length > 0) return { unconfirmed: noUndo };

  const replies: Resp[] = [];
  const snapshots: Snapshot[] = [];
  const done: Part[] = [];
  let failure: Failure | undefined;
  for (const part of split(change, keys, db, driver)) {
    try {
      if (terms.signal.aborted) throw new Failure("timeout", "The call was cancelled.");
      const ran = await runOnPrimary(driver, { ...whole, change: part, noUndo });
      if ("unconfirmed" in ran) {
        if (done.length === 0) return ran;
        throw new Failure("conflict", ran.unconfirmed, "Call again for the rest.");
      }
      for (const reply of ran.replies) replies.push(reply);
      for (const snapshot of ran.snapshots) snapshots.push(snapshot);
      noUndo ??= ran.noUndo;
      if (ran.failure) throw ran.failure;
    } catch (error) {
      failure = stoppedPartWay(asFailure(error), done, change.parts.length);
      break;
    }
    done.push(...part.parts);
    // The first half of a pattern's progress is its scan.
    terms.progress((change.parts.length + done.length) / 2, change.parts.length);
  }
  return outcomeOf({ replies, snapshots, noUndo, failure }, terms);
}

export async function applyChange(
  change: Change,
  db: number,
  terms: WriteTerms,
  driver: Driver,
): Promise<WriteResult<Redis>> {
  const features = await driver.features(db, usesOf(change.parts.slice(0, 1), db)[0]?.key ?? "");
  const whole: Batch = {
    change,
    db,
    features,
    confirmed: terms.confirmed && !change.promisesUndo,
    undoRoom: Infinity,
  };
  if (change.parts.length > 1) return applyInBatches(whole, driver, terms);
  slotOfPart(change.parts[0] as Part, db, driver);
  const ran = await runOnPrimary(driver, whole);
  return "unconfirmed" in ran ? ran : outcomeOf(ran, terms);
}
