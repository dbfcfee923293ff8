import { Failure } from "../../../core/failure.ts";
import type { Command, Resp } from "../command.ts";
import type { CheckedChange as Change } from "../dialect.ts";
import type { Connection } from "../driver/connection.ts";
import { must, serverFailure } from "../errors.ts";
import { afterRead, recordAfter } from "./after.ts";
import { conflictOf, isExact, verify } from "./expectations.ts";
import type { Features } from "./features.ts";
import { type Fetch, idOf, inOneList, MAX_FETCH_BYTES, type Query } from "./queries.ts";
import { distinct, losingUses, onlyRemoves, touchesNothing, undoObstacle, usesOf } from "./risk.ts";
import { type Snapshot, snapshotOf, snapshotQuery } from "./snapshot.ts";
import { type Spelling, spellPart } from "./spelling.ts";
import { survey } from "./survey.ts";
import { sendWrite } from "./transaction.ts";

const WATCHED_TRIES = { always: 2, whenNeeded: 8 };

export type Batch = {
  change: Change;
  db: number;
  features: Features;
  confirmed: boolean;
  undoRoom: number;
  /** Why no record is taken, if that is already known. */
  noUndo?: string;
};

export type Ran = { replies: Resp[]; snapshots: Snapshot[]; noUndo?: string; failure?: Failure };
type Attempt = Ran | { unconfirmed: string } | { retry: Batch; needsWatch?: boolean };

/** A Fetch on the write's own connection. Its first round trip starts with `opening`. */
function fetchOn(connection: Connection, home: number, opening: Query[]): Fetch {
  let first = opening;
  return async (queries) => {
    const { length } = first;
    const { commands, split } = inOneList([...first, ...queries], home);
    first = [];
    const replies = split(await connection.send(home, commands, { maxBytes: MAX_FETCH_BYTES }));
    for (const own of replies.slice(0, length)) own.forEach(must);
    return replies.slice(length);
  };
}

/** The same write, without whatever the server would not queue. Throws if that was the write itself. */
function afterRejection(batch: Batch, error: Error, isOwnCommand: boolean): Attempt {
  // Older servers that are out of memory queue nothing at all, not even the delete that would help.
  if (
    error.message.startsWith("OOM") &&
    !batch.change.isUndo &&
    usesOf(batch.change.parts, batch.db).every(onlyRemoves)
  ) {
    const noUndo = "Redis is out of memory and refuses transactions.";
    return { retry: { ...batch, noUndo, features: { ...batch.features, transactions: false } } };
  }
  if (isOwnCommand || batch.noUndo || !/^(NOPERM|ERR)/.test(error.message)) throw serverFailure(error);
  return { retry: { ...batch, noUndo: `This server or user lacks what undo needs: ${error.message}` } };
}

/** Looks at the keys under WATCH, decides, takes the snapshots, and writes in one transaction. */
async function attempt(connection: Connection, batch: Batch, isWatched: boolean): Promise<Attempt> {
  const { change, db, features, confirmed } = batch;
  const uses = usesOf(change.parts, db);
  const places = distinct([...uses, ...change.expect]);
  const watches = isWatched ? places.map((place): Query => ({ db: place.db, commands: [["WATCH", place.key]] })) : [];
  // An attempt that ended before EXEC has left its keys watched.
  const unwatch: Query = { db, commands: features.transactions ? [["UNWATCH"]] : [["PING"]] };
  const fetch = fetchOn(connection, db, [unwatch, ...watches]);
  if (places.length === 0) await fetch([]);
  const keys = await survey(places, features, fetch);
  await verify(change.expect, keys, features, fetch);

  const noUndo = change.isUndo ? undefined : (batch.noUndo ?? undoObstacle(uses, keys, features, batch.undoRoom));
  const losing = noUndo && !confirmed ? losingUses(uses, keys) : [];
  const isBlind = uses.length === 0 || uses.some((use) => use.by.beyondUndo);
  if (noUndo && !confirmed && (isBlind || !(await touchesNothing(losing, fetch)))) return { unconfirmed: noUndo };

  const writes: Spelling[] = [];
  for (const part of change.parts)
    writes.push(...(await spellPart(part, part.db ?? db, change.origin, features, fetch)));

  const usesByKey = Map.groupBy(noUndo || change.isUndo ? [] : uses.filter((use) => use.role !== "read"), idOf);
  const afterReads = [...usesByKey.values()].map((own) => afterRead(own[0] as (typeof own)[0], own, keys, features));
  const snapshotQueries = afterReads.map(({ place }) => snapshotQuery(place, features));
  const take = (replies: Resp[][]): Snapshot[] =>
    afterReads.map(({ place }, at) => snapshotOf(place, replies[at] as Resp[], features));
  // Taken ahead of the write, the snapshots survive a lost reply. WATCH proves that they are still true.
  const exists = [...usesByKey.keys()].some((id) => keys.get(id)?.type !== "none");
  const early = exists ? await fetch(snapshotQueries) : snapshotQueries.map(() => [null]);
  const denied = early.flat().find((reply) => reply instanceof Error);
  if (denied) return afterRejection(batch, denied, false);

  const before = isWatched ? [] : snapshotQueries;
  const queries = [...before, ...writes, ...afterReads.map(({ query }) => query)];
  const sent = await sendWrite(connection, db, queries, features.transactions);
  if ("unknown" in sent) return { replies: [], snapshots: take(early), noUndo, failure: sent.unknown };
  if ("rejected" in sent) {
    return afterRejection(
      batch,
      sent.rejected,
      writes.some((write) => write.commands.includes(sent.command as Command)),
    );
  }
  if ("touched" in sent) {
    const losesUnrecorded = Boolean(noUndo) && !confirmed && uses.some((use) => use.role === "lose");
    return { retry: batch, needsWatch: change.expect.some(isExact) || losesUnrecorded };
  }

  const snapshots = take(isWatched ? early : sent.replies);
  const written = sent.replies.slice(before.length, before.length + writes.length);
  await recordAfter(snapshots, afterReads, sent.replies.slice(before.length + writes.length), features, fetch);
  const replies = written.map((own, at) => own[writes[at]?.answer ?? 0] as Resp);
  const error = replies.find((reply) => reply instanceof Error);
  if (error && replies.every((reply) => reply instanceof Error)) throw serverFailure(error);
  return { replies, snapshots, noUndo, failure: error && serverFailure(error) };
}

/** Runs one transaction. A key that is too busy for WATCH is written without it, unless its content was promised. */
export async function runBatch(connection: Connection, first: Batch): Promise<Ran | { unconfirmed: string }> {
  let batch = first;
  let needsWatch = false;
  for (let tries = 0; tries < WATCHED_TRIES.whenNeeded; tries++) {
    const isWatched = batch.features.transactions && (needsWatch || tries < WATCHED_TRIES.always);
    const result = await attempt(connection, batch, isWatched);
    if (!("retry" in result)) return result;
    batch = result.retry;
    // After a rejection the write has no undo, so it may rely on what it read.
    needsWatch = result.needsWatch ?? true;
  }
  const exact = first.change.expect.find(isExact);
  if (exact) throw conflictOf(exact);
  if (!first.confirmed) return { unconfirmed: "The key changes too fast to tell what the write would overwrite." };
  throw new Failure("conflict", "The key kept changing during the write. Nothing changed.", "Call again.");
}
