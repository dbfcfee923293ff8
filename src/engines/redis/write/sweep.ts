// Deletes many small keys, or changes their expiry, with little work for each. Its records are those of any write.
// A key that is large, of a module's type, changed or moved is left for the general path, which knows what to do.
import type { WriteResult, WriteTerms } from "../../../core/engine.ts";
import type { Failure } from "../../../core/failure.ts";
import type { Recorder } from "../../../core/state/recorder.ts";
import { groupsOf } from "../batches.ts";
import type { Arg, Resp } from "../command.ts";
import { DUMP_FOOTER_BYTES } from "../command.ts";
import { type Packed, unpack } from "../conditions.ts";
import type { Redis } from "../dialect.ts";
import type { ExpiryEdit, KeyEdit } from "../keys/edits.ts";
import { undoRowOf } from "../keys/undo.ts";
import { show } from "../replies.ts";
import { Skipped, type Sweep } from "./change.ts";
import { type Corrections, encodeBatch, encodeCorrections } from "./record.ts";
import { callOf, SWEEP_LOOK, SWEEP_WRITE } from "./scripts.ts";
import { unknownOutcome } from "./steps.ts";
import { BATCH, onPrimaries, SCRIPT, type WriteConnection, type Writer } from "./write-connection.ts";

/** While one batch is on its way to the disk, Redis and this process work on another. */
const BATCHES_AT_ONCE = 2;
const SAMPLE_KEYS = 3;

type Sweeping = {
  sweep: Sweep;
  db: number;
  recorder: Recorder;
  signal: AbortSignal;
  server: string[];
  names: Packed[];
  keys: Arg[];
  replies: Resp[];
};

/** The keys of one script, by their places in the sweep, and what the script is to find and do for each. */
type ScriptGroup = { places: number[]; expected: (string | number)[]; firstEdit: number };
/** As SWEEP_LOOK gives them, for each key. */
type Facts = [type: string, expiresAt: number, bytes: number, dumpLength: number, frequency: number];
const FACTS: Facts["length"] = 5;

function groupsFor({ keys }: Sweeping, places: number[], link: WriteConnection): number[][] {
  const { driver } = link.writer;
  const isCluster = link.features.mode === "cluster";
  const bySlot = isCluster ? [...Map.groupBy(places, (at) => driver.slotOf(keys[at] ?? "")).values()] : [places];
  return bySlot.flatMap((own) => groupsOf(own, SCRIPT.keys));
}

/** Adds an edit for each key that can be written here, and answers for those that need no write. */
function draftGroup(sweeping: Sweeping, places: number[], reply: Resp[], edits: (KeyEdit | ExpiryEdit)[]): ScriptGroup {
  const { sweep, names, replies } = sweeping;
  const [told, , json, blob] = reply;
  const now = Number(told);
  const facts: (string | number)[] = JSON.parse(String(json));
  const dumps = blob instanceof Buffer ? blob.toString("latin1") : "";
  const group: ScriptGroup = { places: [], expected: [], firstEdit: edits.length };
  let [next, end] = [0, 0];
  for (const place of places) {
    const type = String(facts[next]);
    const expiresAt = Number(facts[next + 1]);
    const bytes = Number(facts[next + 2]) || undefined;
    const length = Number(facts[next + 3]);
    const counted = Number(facts[next + 4]);
    next += FACTS;
    if (length < 0) continue;
    const dump = length > 0 ? dumps.slice(end, end + length) : undefined;
    end += length;
    if (type === "none" || (sweep.command === "PERSIST" && expiresAt === 0)) replies[place] = "0";
    if (replies[place] || undoRowOf(type).beyondUndo || (sweep.onlyWithoutTtl && expiresAt > 0)) continue;
    const key = names[place] ?? "";
    const frequency = counted < 0 ? undefined : counted;
    group.places.push(place);
    if (sweep.command === "UNLINK") {
      edits.push({ kind: "key", key, type, dump, bytes, frequency, expiresAt: expiresAt || undefined, after: null });
      group.expected.push(expiresAt, dumps.slice(end - DUMP_FOOTER_BYTES, end));
    } else {
      const after = sweep.command === "PERSIST" ? 0 : now + (sweep.spans?.[place] ?? 0);
      edits.push({ kind: "expiry", key, type, dump, bytes, frequency, expiresAt, after });
      group.expected.push(expiresAt, String(after));
    }
  }
  return group;
}

async function look(
  sweeping: Sweeping,
  batch: number[],
  link: WriteConnection,
  edits: (KeyEdit | ExpiryEdit)[],
): Promise<ScriptGroup[]> {
  const { sweep, db, keys } = sweeping;
  const { writer, features } = link;
  const groups = groupsFor(sweeping, batch, link);
  const commands = groups.map((places, at) => {
    const room = sweep.saves === "expiry" ? 0 : (places.length * SCRIPT.bytes) / SCRIPT.keys;
    const lfu = at === 0 || writer.isLfu === undefined ? "ask" : writer.isLfu ? "yes" : "no";
    const own = places.map((place) => keys[place] ?? "");
    return callOf(SWEEP_LOOK, at === 0, own, [String(Number(features.expireTime)), lfu, String(Math.ceil(room))]);
  });
  const replies = await link.send(db, commands, BATCH.bytes);
  const drafted = groups.flatMap((places, at) => {
    const reply = replies[at];
    if (!Array.isArray(reply)) return [];
    if (String(reply[1]) !== "ask") writer.isLfu = String(reply[1]) === "yes";
    return draftGroup(sweeping, places, reply, edits);
  });
  return drafted.filter(({ places }) => places.length > 0);
}

async function sweepBatch(sweeping: Sweeping, batch: number[], link: WriteConnection): Promise<void> {
  const { sweep, db, recorder, server, keys, replies } = sweeping;
  const edits: (KeyEdit | ExpiryEdit)[] = [];
  const groups = await look(sweeping, batch, link, edits);
  if (edits.length === 0) return;
  const sampleKeys = edits.slice(0, SAMPLE_KEYS).map(({ key }) => show(unpack(key)));
  const saved = await recorder.save({ data: encodeBatch({ db, server, edits }), keyCount: edits.length, sampleKeys });
  if (!("part" in saved)) return;
  if (!link.connection.isOpen()) return recorder.discard(saved.part);

  const commands = groups.map(({ places, expected }, at) => {
    const own = places.map((place) => keys[place] ?? "");
    const json = Buffer.from(JSON.stringify(expected), "latin1");
    const writes = {
      [sweep.command === "PEXPIRE" ? "PEXPIREAT" : sweep.command]: sweep.command === "UNLINK" ? 1 : own.length,
    };
    return callOf(SWEEP_WRITE, at === 0, own, [String(Number(link.features.expireTime)), sweep.command, json], writes);
  });
  const results = await link.send(db, commands).catch((error: unknown) => {
    const { failure } = unknownOutcome(error);
    const unknown = new Skipped("unknown", failure.message);
    for (const { places } of groups) for (const place of places) replies[place] = unknown;
    throw failure;
  });
  const corrections: Corrections = {};
  let written = 0;
  for (const [at, { places, firstEdit }] of groups.entries()) {
    const changed = results[at];
    // An error comes before the script's first write.
    const left = new Set(Array.isArray(changed) ? changed.map(Number) : places.keys());
    for (const index of left) corrections[firstEdit + index] = null;
    for (let index = 0; index < places.length; index++) if (!left.has(index)) replies[places[index] ?? 0] = "1";
    written += places.length - left.size;
  }
  await (written > 0
    ? recorder.settle(saved.part, encodeCorrections(corrections), written)
    : recorder.discard(saved.part));
}

async function sweepOnNode(sweeping: Sweeping, link: WriteConnection, places: number[]): Promise<void> {
  const { memoryUsage, time, dump, restore, expireAt, unlink } = link.features;
  if (!(link.mayScript && memoryUsage && time && dump && restore && expireAt && unlink)) return;
  const batches = groupsOf(places, BATCH.keys);
  async function work(): Promise<void> {
    for (let batch = batches.shift(); batch && !sweeping.signal.aborted; batch = batches.shift()) {
      await sweepBatch(sweeping, batch, link);
    }
  }
  const ends = await Promise.allSettled(Array.from({ length: BATCHES_AT_ONCE }, work));
  const errors: Failure[] = ends.flatMap((end) => (end.status === "rejected" ? [end.reason] : []));
  if (errors.length > 0) throw errors.find(({ code }) => code === "outcome_unknown") ?? errors[0];
}

export async function applySweep(
  sweep: Sweep,
  db: number,
  terms: WriteTerms,
  writer: Writer,
): Promise<WriteResult<Redis>> {
  const { recorder, signal } = terms;
  const replies: Resp[] = sweep.keys.map(() => null);
  const [first] = sweep.keys;
  if (!recorder || !first) return { answer: replies };
  const names = sweep.keys.map((key) => key.toString("latin1"));
  const keys = names.map(unpack);
  const features = await writer.driver.features(db, first);
  const { identity: server } = await writer.driver.topology();
  const sweeping: Sweeping = { sweep, db, recorder, signal, server, names, keys, replies };
  const failure = await onPrimaries(writer, features, {
    left: () =>
      [...keys.keys()].filter(
        (place) => replies[place] === null && (keys[place]?.length ?? 0) < SCRIPT.bytes / SCRIPT.keys,
      ),
    keyOf: (place) => keys[place],
    run: (link, places) => sweepOnNode(sweeping, link, places),
  });
  return { answer: replies, failure };
}
