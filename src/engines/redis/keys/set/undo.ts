import { pack } from "../../conditions.ts";
import { readDump } from "../../dump/read-dump.ts";
import { buffersOf, numberOf } from "../../replies.ts";
import { digestInAnyOrder, digestInOrder } from "../digest.ts";
import type { ElementState } from "../edits.ts";
import {
  type ElementAccess,
  picking,
  readEach,
  recordChanges,
  recordNamed,
  removalOf,
  undoOfNamed,
} from "../named-elements.ts";
import { type CommandRecorder, SPARE_ELEMENTS, type UndoRow } from "../undo-row.ts";

const members: ElementAccess = {
  type: "set",
  readCommands: (key, names, { since62 }) => readEach(key, names, "SISMEMBER", since62 && "SMISMEMBER"),
  statesOf: (replies) => replies.flat().map((reply): ElementState => (numberOf(reply) === 1 ? [""] : null)),
  put: (key, elements) => [["SADD", key, ...elements.map(({ name }) => name)]],
  remove: (key, names) => ["SREM", key, ...names],
};

/** Nobody can tell what SPOP would take, so members are picked and recorded first. */
const pop: CommandRecorder = async (writing) => {
  const { key, command, args, read, tries, isAlone } = writing;
  const [given] = args("count");
  const limit = Number(String(given ?? 1));
  if (limit < 1) return { edits: [], commands: [command] };
  if (!isAlone) return undefined;
  const names = buffersOf((await read([["SRANDMEMBER", key, String(limit + (tries > 0 ? SPARE_ELEMENTS : 0))]]))[0]);
  const edit = removalOf(
    members,
    key,
    names,
    names.map(() => [""]),
  );
  const replyOf = (places: number[]): Buffer[] | Buffer | null => {
    const taken = places.flatMap((place) => names[place] ?? []);
    return given === undefined ? (taken[0] ?? null) : taken;
  };
  return picking(members, writing, edit, { limit, stored: () => "1", replyOf });
};

const move: CommandRecorder = async (writing) => {
  const { key, destination, args, isAlone } = writing;
  if (pack(key) === pack(destination)) return { edits: [] };
  if (!isAlone) return undefined;
  const [from, to] = await Promise.all([
    recordNamed(members, writing, key, args("element")),
    recordNamed(members, writing, destination, args("element")),
  ]);
  return {
    edits: [...from.edits, ...to.edits].map((edit) => ({ ...edit, isMove: true })),
    conditions: [...from.conditions, ...to.conditions],
    reads: [...from.reads, ...to.reads],
    settle: (replies, reads) => ({
      corrections: [from, to].flatMap((half, at) => half.settle(replies, reads.slice(at, at + 1)).corrections),
    }),
  };
};

export const setUndo: UndoRow = {
  ...undoOfNamed(members),
  digest(dump) {
    const dumped = readDump(dump);
    return dumped?.type === "set"
      ? { digest: digestInAnyOrder(dumped.items.map((x) => digestInOrder([x]))) }
      : undefined;
  },
  recorders: { "SADD,SREM": recordChanges(members, "member"), SPOP: pop, SMOVE: move },
};
