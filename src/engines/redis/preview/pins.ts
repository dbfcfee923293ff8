import type { Command } from "../command.ts";
import { must, ReplyTooLarge } from "../errors.ts";
import type { Classified } from "../guard/types.ts";
import { lengthCommand } from "../keys/index.ts";
import type { Expectation } from "../write/expectations.ts";
import type { Features } from "../write/features.ts";
import { type Fetch, idOf, inBatches } from "../write/queries.ts";
import { MAX_UNDO_BYTES, onlyRemoves, type Use } from "../write/risk.ts";
import { digestOf, isLong, type KeyState, readStates } from "../write/state.ts";
import { BATCH, MAX_UNDO_KEY_BYTES, type Survey, type Surveyed } from "../write/survey.ts";

/** No preview can show a key above this, so its delete does not depend on its content. */
const MAX_SHOWN_BYTES = 64 * 1024;

/** What a preview holds of one key until its token is used. */
type Grip = "type" | "content" | Command[];

/** For a pop or a move, the end of its first key that it takes from. */
export function endTakenBy({ name, command }: Classified): "first" | "last" | undefined {
  if (name === "LMOVE") return /^left$/i.test(String(command[3])) ? "first" : "last";
  return /^(LPOP|ZPOPMIN)$/.test(name) ? "first" : /^(RPOP|RPOPLPUSH|ZPOPMAX)$/.test(name) ? "last" : undefined;
}

/** The read that shows just the elements that a pop takes. */
function poppedBy({ by, key }: Use, type: string): Command | undefined {
  const end = endTakenBy(by);
  if (!end || (type !== "list" && type !== "zset")) return undefined;
  const count = by.keys.length > 1 ? 1 : Math.max(1, Number(String(by.command[2] ?? 1)));
  return [type === "list" ? "LRANGE" : "ZRANGE", key, ...(end === "first" ? [0, count - 1] : [-count, -1]).map(String)];
}

function gripOn({ key, type, bytes }: Surveyed, uses: Use[], features: Features): Grip {
  const losing = uses.filter(({ role }) => role === "lose");
  if (type === "none" || losing.length === 0) return "type";
  if (losing.every(({ by }) => by.touches)) return losing.flatMap(({ by }) => by.touches ?? []);
  const popped = losing.length === 1 && poppedBy(losing[0] as Use, type);
  if (popped) return [popped];
  const isRemoval = uses.every((use) => onlyRemoves(use) || use.by.name === "XADD");
  const isReadable =
    features.dump || ["string", "hash", "set", "zset"].includes(type) || (type === "list" && !isLong(bytes));
  if (isReadable && bytes <= (isRemoval ? MAX_SHOWN_BYTES : MAX_UNDO_KEY_BYTES)) return "content";
  if (isRemoval) return "type";
  return [
    ...lengthCommand(type, key),
    ...(type === "string" ? [["GETRANGE", key, "0", String(MAX_UNDO_KEY_BYTES)]] : []),
  ];
}

async function pinProbes({ db, key }: Surveyed, probes: Command[], fetch: Fetch): Promise<Expectation[]> {
  try {
    const [replies = []] = await fetch([{ db, commands: probes }]);
    // Parts that do not exist yet are only added.
    const isLoose = replies.every((reply) => reply === null);
    return [{ db, key, since: "the preview", probes, digest: digestOf(replies.map(must)), isLoose }];
  } catch (error) {
    if (error instanceof ReplyTooLarge) return [];
    throw error;
  }
}

/** What must be unchanged for a confirmed write to run: whatever it would overwrite or remove, as far as affordable. */
export async function pinsOf(uses: Use[], keys: Survey, features: Features, fetch: Fetch): Promise<Expectation[]> {
  const pins: Expectation[] = [];
  const wanted: (Surveyed & { isLong: boolean; mayBeGone: boolean })[] = [];
  let budget = MAX_UNDO_BYTES;
  for (const [id, own] of Map.groupBy(uses, idOf)) {
    const found = keys.get(id) as Surveyed;
    const { db, key, type } = found;
    // A key of a pattern that has expired meanwhile is no reason to keep the others.
    const mayBeGone = keys.size > 1 && own.every((use) => onlyRemoves(use) && use.by.keys.length === 1);
    pins.push({ db, key, since: "the preview", types: [type], mayBeGone });
    const grip = gripOn(found, own, features);
    if (Array.isArray(grip)) pins.push(...(await pinProbes(found, grip, fetch)));
    if (grip !== "content" || found.bytes > budget) continue;
    budget -= found.bytes;
    wanted.push({ ...found, isLong: isLong(found.bytes), mayBeGone });
  }
  for (const batch of inBatches(wanted, BATCH.keys, BATCH.bytes, ({ bytes }) => bytes)) {
    const states = await readStates(batch, features, fetch);
    for (const [at, { db, key, mayBeGone }] of batch.entries()) {
      pins.push({ db, key, since: "the preview", state: states[at] as KeyState, withExpiry: false, mayBeGone });
    }
  }
  return pins;
}
