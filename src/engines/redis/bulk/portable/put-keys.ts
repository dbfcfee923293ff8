import { groupsOf } from "../../batches.ts";
import { type Arg, bytesOf, type Command } from "../../command.ts";
import { gives } from "../../conditions.ts";
import { ask, featuresOf, layoutOf, type RedisCall } from "../../dialect.ts";
import { slotOf } from "../../driver/cluster.ts";
import { lengthCommand } from "../../keys/index.ts";
import { numberOf } from "../../replies.ts";
import type { ChangePart } from "../../write/change.ts";
import type { Fate, Job } from "../action.ts";
import { dumpsOf, isAsDumped, restoring, TOO_LARGE } from "../pins.ts";
import { fateOf, writeParts } from "../write-parts.ts";
import type { Abilities } from "./form.ts";
import { type ExportPiece, formFor } from "./pieces.ts";

/** A half-built key goes by itself this long after its last piece, if its process died. */
const BUILDING_MS = 3_600_000;
/** A script of more commands could keep Redis for 10 ms. */
const COMMANDS_AT_ONCE = 1_000;
const OLDEST_TYPES = ["string", "hash", "list", "set", "zset"];
export const BUILDING_MARK = ":mcp-redis-building:";
export const EXISTS: Fate = { skipped: "A key of that name exists." };

export async function abilitiesOf(call: RedisCall): Promise<Abilities> {
  const { fieldExpiry, expireTime, fullStreamInfo } = await featuresOf(
    call,
    call.settings["redis.key-prefix"][0] ?? "",
  );
  // A stream's counters came with PEXPIRETIME, in Redis 7.
  return { fieldExpiry, streamCounters: expireTime, idleConsumers: fullStreamInfo };
}

function isAbsent(key: Arg): ReturnType<typeof gives> {
  return gives(["EXISTS", key], "0");
}

function expiring(key: Arg, { expires_at }: ExportPiece): Command[] {
  return expires_at ? [["PEXPIREAT", key, String(expires_at)]] : [];
}

function explained(fate: Fate | undefined, type: string): Fate {
  if (fate === "unmet") return EXISTS;
  const isLacking =
    typeof fate === "object" && /unknown (redis )?command|DUMP payload|Bad data format/i.test(fate.skipped);
  return isLacking ? { skipped: `This server cannot load the type ${type}.` } : (fate ?? "untried");
}

/** A free name in the same slot, so that one RENAME can put the finished key in place. */
async function buildingName(call: RedisCall, key: Arg): Promise<Buffer> {
  const isCluster = (await layoutOf(call)).kind === "cluster";
  const unique = crypto.randomUUID().slice(0, 8);
  for (let count = 0; ; count++) {
    const name = Buffer.concat([bytesOf(key), Buffer.from(`${BUILDING_MARK}${unique}${count}`)]);
    if (!isCluster || slotOf(name) === slotOf(key)) return name;
  }
}

async function writePart(job: Job, part: ChangePart, saves?: "nothing"): Promise<Fate> {
  return fateOf((await writeParts(job, [part], saves))[0] ?? []);
}

/** Comparing all of a large key would stall Redis, so its undo goes by its type, its length and its ends. */
async function putInPlace(job: Job, building: Buffer, key: Arg, last: ExportPiece, replace: boolean): Promise<Fate> {
  const to = job.destination;
  const commands = [["RENAME", building, key], ["PERSIST", key], ...expiring(key, last)];
  // The old key may be of any size, and RENAME would free it while every other client waits.
  if (replace && !job.savesUndo)
    return writePart(job, { commands: [["UNLINK", key], ...commands], when: [gives(["EXISTS", building], "1")] });
  const [old] = replace ? (await Array.fromAsync(dumpsOf(to, [bytesOf(key)]))).flat() : [];
  const looks = (name: Arg): Command[] => [
    ["TYPE", name],
    ...lengthCommand(last.type, name),
    ...(formFor(last.type).marks?.(name) ?? []),
  ];
  const built = await ask(to, looks(building));
  const inverse = {
    name: key,
    when: looks(key).map((command, at) => gives(command, built[at] ?? null)),
    commands: [["UNLINK", key], ...(old ? restoring(key, old) : [])],
  };
  const fate = await writePart(job, { commands, when: [old ? isAsDumped(old) : isAbsent(key)], inverse });
  return fate !== "unmet" || !replace ? fate : old ? "changed" : TOO_LARGE;
}

/** Builds a key under another name, piece by piece, so that it appears whole or not at all. */
export async function putLargeKey(
  job: Job,
  key: Arg,
  pieces: AsyncIterable<ExportPiece> | ExportPiece[],
  replace: boolean,
  isSound: () => Fate = () => "done",
): Promise<Fate> {
  const to = job.destination;
  if (!replace && numberOf((await ask(to, [["EXISTS", key]]))[0]) === 1) return EXISTS;
  const [abilities, building] = await Promise.all([abilitiesOf(to), buildingName(to, key)]);
  let last: ExportPiece | undefined;
  let fate: Fate = "done";
  for await (const piece of pieces) {
    for (const some of groupsOf(formFor(piece.type).write(building, piece.value, abilities), COMMANDS_AT_ONCE)) {
      // An eviction would leave only the later pieces.
      const when = last && [gives(["EXISTS", building], "1")];
      if (fate === "done")
        fate = await writePart(
          job,
          { commands: [...some, ["PEXPIRE", building, String(BUILDING_MS)]], when },
          "nothing",
        );
      last = piece;
    }
    if (fate !== "done") break;
  }
  if (!last) return "gone";
  if (fate === "done") fate = isSound();
  if (fate === "done") fate = await putInPlace(job, building, key, last, replace);
  if (fate !== "done" && !to.signal.aborted) await writePart(job, { commands: [["UNLINK", building]] }, "nothing");
  return explained(fate, last.type);
}

/** Writes keys that are one piece each, as one batch. */
export async function putSmallKeys(
  job: Job,
  keys: [name: Arg, piece: ExportPiece][],
  replace: boolean,
): Promise<Fate[]> {
  const abilities = await abilitiesOf(job.destination);
  const parts = keys.flatMap(([key, piece], at) => {
    const filling = formFor(piece.type).write(key, piece.value, abilities);
    // Its last field has expired.
    if (filling.length === 0) return [];
    const commands = [...(replace ? [["UNLINK", key]] : []), ...filling, ...expiring(key, piece)];
    return { at, type: piece.type, commands, when: replace ? undefined : [isAbsent(key)] };
  });
  const fates: Fate[] = keys.map(() => "gone");
  // A command that the server lacks would fail the whole transaction that it is in.
  for (const own of Map.groupBy(parts, ({ type }) => (OLDEST_TYPES.includes(type) ? "" : type)).values()) {
    const replies = await writeParts(job, own);
    for (const [place, { at, type }] of own.entries()) fates[at] = explained(fateOf(replies[place] ?? []), type);
  }
  return fates;
}
