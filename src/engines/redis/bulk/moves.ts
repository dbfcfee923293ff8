// The two actions that make keys: copy and rename.
import { gives, pack } from "../conditions.ts";
import { layoutOf, type RedisCall } from "../dialect.ts";
import { slotOf } from "../driver/cluster.ts";
import { checkPrefix } from "../guard/limits.ts";
import type { ChangePart } from "../write/change.ts";
import type { BulkAction, Fate, Job, Pins } from "./action.ts";
import { namerOf, type Order } from "./order.ts";
import { dumpsOf, isAsDumped, restoring, TOO_LARGE } from "./pins.ts";
import { compareKeys } from "./portable/compare.ts";
import type { ExportPiece } from "./portable/pieces.ts";
import { BUILDING_MARK, EXISTS, putLargeKey, putSmallKeys } from "./portable/put-keys.ts";
import { readKeys } from "./portable/read-keys.ts";
import { existingKeys, keysWhere } from "./selection.ts";
import { fateOf, writeParts } from "./write-parts.ts";

type Fates = Map<string, Fate>;
type Mover = { job: Job; nameOf(key: Buffer): Buffer; fates: Fates };

function setFates(fates: Fates, keys: { key: Buffer }[], found: Fate[]): void {
  for (const [at, { key }] of keys.entries()) fates.set(pack(key), found[at] ?? "untried");
}

/** What both actions share. `move` fills in the fates of the keys that it dealt with. */
function moving(
  order: Order,
  to: RedisCall,
  move: (mover: Mover, keys: Buffer[], pins: Pins) => Promise<void>,
): Omit<BulkAction, "didRun" | "savesValues"> & Pick<Mover, "nameOf"> {
  const newName = namerOf(order);
  const nameOf = (key: Buffer): Buffer => newName(key) ?? key;
  return {
    nameOf,
    async takes(_, matching) {
      const keys = matching.filter((key) => newName(key) && !key.includes(BUILDING_MARK));
      // Checked here too, so that the preview refuses what the job would stop at.
      for (const key of keys) checkPrefix(nameOf(key), to.settings);
      return keys;
    },
    async apply(job, keys, pins) {
      const fates: Fates = new Map();
      await move({ job, nameOf, fates }, keys, pins);
      return keys.map((key) => fates.get(pack(key)) ?? "gone");
    },
  };
}

async function copyKeys({ job, nameOf, fates }: Mover, keys: Buffer[], replace: boolean): Promise<void> {
  for await (const group of readKeys(job.call, keys)) {
    const small: { key: Buffer; piece: ExportPiece }[] = [];
    for (const read of group) {
      const { key, pieces } = read;
      const isSound = (): Fate => (read.fault ? { skipped: read.fault } : "done");
      if (read.fault) fates.set(pack(key), isSound());
      else if (Array.isArray(pieces) && pieces[0] && !pieces[0].more) small.push({ key, piece: pieces[0] });
      else fates.set(pack(key), await putLargeKey(job, nameOf(key), pieces, replace, isSound));
    }
    setFates(
      fates,
      small,
      await putSmallKeys(
        job,
        small.map(({ key, piece }) => [nameOf(key), piece]),
        replace,
      ),
    );
  }
}

async function alreadyCopied(job: Job, keys: Buffer[], nameOf: Mover["nameOf"]): Promise<Buffer[]> {
  const likeness = await compareKeys(
    job.call,
    job.destination,
    keys.map((key) => [key, nameOf(key)]),
  );
  return keys.filter((_, at) => likeness[at] === "same");
}

export function copyAction(order: Order, call: RedisCall, to: RedisCall): BulkAction {
  const { nameOf, ...shared } = moving(order, to, (mover, keys) => copyKeys(mover, keys, order.replace === true));
  return {
    ...shared,
    // Two environments can be one server.
    creates: call.scope.db === to.scope.db ? nameOf : undefined,
    didRun: (job, keys) => alreadyCopied(job, keys, nameOf),
    savesValues: order.replace === true,
  };
}

/** Nothing is lost by a rename, so its undo is another rename, whatever the key's size. */
async function renameInSlot(
  { job, nameOf, fates }: Mover,
  keys: Buffer[],
  pins: Pins,
  toPrefix: Buffer,
): Promise<void> {
  const renaming = (from: Buffer, to: Buffer): Required<Pick<ChangePart, "commands" | "when">> => ({
    commands: [["RENAMENX", from, to]],
    when: [gives(["EXISTS", from], "1"), gives(["EXISTS", to], "0")],
  });
  const parts = keys.map((key): ChangePart => {
    const { commands, when } = renaming(key, nameOf(key));
    const renamed = { to: nameOf(key), mayBeReused: toPrefix.equals(key.subarray(0, toPrefix.length)) || undefined };
    return { commands, when: [...when, ...pins(key)], inverse: { ...renaming(renamed.to, key), name: key, renamed } };
  });
  const found = (await writeParts(job, parts)).map(fateOf);
  setFates(
    fates,
    keys.map((key) => ({ key })),
    found,
  );
  const unmet = keys.filter((_, at) => found[at] === "unmet");
  const taken = new Set((await existingKeys(job.call, unmet.map(nameOf))).map(pack));
  for (const key of unmet) if (taken.has(pack(nameOf(key)))) fates.set(pack(key), EXISTS);
}

/** Copies first, and deletes the source only if that is unchanged. Otherwise the copy goes again. */
async function renameAcrossSlots(mover: Mover, keys: Buffer[], pins: Pins): Promise<void> {
  const { job, nameOf, fates } = mover;
  async function finish(copied: { key: Buffer; when: ChangePart["when"] }[]): Promise<void> {
    const removing = copied.map(
      ({ key, when = [] }): ChangePart => ({ commands: [["UNLINK", key]], when: [...when, ...pins(key)] }),
    );
    const found = (await writeParts(job, removing)).map(fateOf).map((fate) => (fate === "untried" ? "unknown" : fate));
    setFates(fates, copied, found);
    const stale = copied.filter((_, at) => found[at] !== "done" && found[at] !== "unknown");
    await writeParts(
      job,
      stale.map(({ key }) => ({ commands: [["UNLINK", nameOf(key)]] })),
    );
  }

  for await (const dumped of dumpsOf(job.call, keys)) {
    const copying = dumped.map(
      (each): ChangePart => ({
        commands: restoring(nameOf(each.key), each),
        when: [gives(["EXISTS", nameOf(each.key)], "0")],
      }),
    );
    const found = (await writeParts(job, copying)).map(fateOf);
    setFates(
      fates,
      dumped,
      found.map((fate) => (fate === "unmet" ? EXISTS : fate)),
    );
    await finish(
      dumped.filter((_, at) => found[at] === "done").map((each) => ({ key: each.key, when: [isAsDumped(each)] })),
    );
  }

  const left = keys.filter((key) => !fates.has(pack(key)));
  for (const key of await existingKeys(job.call, left)) {
    if (job.savesUndo) fates.set(pack(key), TOO_LARGE);
    else await copyKeys(mover, [key], false);
    if (fates.get(pack(key)) !== "done") continue;
    const isSame = (await alreadyCopied(job, [key], nameOf)).length > 0;
    await finish([{ key, when: isSame ? [] : [gives(["EXISTS", key], "0")] }]);
  }
}

export function renameAction(order: Order, call: RedisCall): BulkAction {
  const { nameOf, ...shared } = moving(order, call, async (mover, keys, pins) => {
    const isCluster = (await layoutOf(mover.job.call)).kind === "cluster";
    const { near = [], far = [] } = Object.groupBy(keys, (key) =>
      isCluster && slotOf(key) !== slotOf(mover.nameOf(key)) ? "far" : "near",
    );
    await renameInSlot(mover, near, pins, Buffer.from(order.to_prefix ?? ""));
    if (far.length > 0) await renameAcrossSlots(mover, far, pins);
  });
  return {
    ...shared,
    creates: nameOf,
    async didRun(job, keys) {
      const made = new Set((await existingKeys(job.call, keys.map(nameOf))).map(pack));
      const arrived = keys.filter((key) => made.has(pack(nameOf(key))));
      // A move across slots may have ended between its copy and its delete.
      const halfMoved = (await layoutOf(job.call)).kind === "cluster" ? await alreadyCopied(job, arrived, nameOf) : [];
      await writeParts(
        job,
        halfMoved.map((key) => ({ commands: [["UNLINK", key]] })),
      );
      return keysWhere(job.call, arrived, "EXISTS", (reply) => reply === "0");
    },
    savesValues: false,
  };
}
