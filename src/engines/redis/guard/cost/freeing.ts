// A key that is replaced or expires is freed while every other client waits, unless a lazyfree setting is on.
import { sumOf } from "../../../../core/totals.ts";
import type { Arg } from "../../command.ts";
import { optionalNumber } from "../../replies.ts";
import { timeLeftAfter } from "../effects.ts";
import type { Parsed } from "../parse.ts";
import { limit, MAX, type Size, type Sizing, type SizingRead, sizeOfKey } from "./sizing.ts";

type LazySetting = "lazyfree-lazy-expire" | "lazyfree-lazy-server-del";

/** These are freed a block at a time, and the others element by element. */
const BLOCK_TYPES = ["string", "list", "stream"];
const MAX_ELEMENTS = 2 * MAX.listed;
/** How long Redis takes to free what the limits allow. */
const MS_AT_LIMIT = 3;
/** A module's value, such as a JSON document, has no length. It is taken to have an element for so many bytes. */
const BYTES_PER_ELEMENT = 100;
const DELETE_HINT = "Delete the key with redis_delete_key first, which frees it in the background.";

function looseElementsOf({ type, length, bytes }: Size): number {
  return BLOCK_TYPES.includes(type) ? 0 : length || bytes / BYTES_PER_ELEMENT;
}

function freeingMs(size: Size): number {
  return MS_AT_LIMIT * Math.max(looseElementsOf(size) / MAX_ELEMENTS, size.bytes / MAX.freed);
}

/** A server that hides its settings is taken to free on the spot. */
async function isOn(setting: LazySetting, read: SizingRead): Promise<boolean> {
  const [reply] = await read([["CONFIG", "GET", setting]]);
  return Array.isArray(reply) && String(reply[1]) === "yes";
}

async function limitFreed(sizing: Sizing, keys: Arg[], setting: LazySetting, hint: string): Promise<void> {
  const { read } = sizing;
  // Most keys are strings or missing. UNLINK frees a string on the spot too, so there is no cheaper way to name.
  const lengths = await read(keys.map((key) => ["STRLEN", key]));
  const others = keys.filter((_, at) => optionalNumber(lengths[at]) === undefined);
  const sizes = await Promise.all(others.map((key) => sizeOfKey(read, key)));
  if (sumOf(sizes, freeingMs) <= MS_AT_LIMIT || (await isOn(setting, read))) return;
  limit(sizing, sumOf(sizes, looseElementsOf), MAX_ELEMENTS, "elements of the old value", hint);
  limit(
    sizing,
    sumOf(sizes, ({ bytes }) => bytes),
    MAX.freed,
    "bytes of the old value",
    hint,
  );
}

/** Whether the keys that a command loses are lost whole. */
export function replacesKeys({ found }: Parsed): boolean {
  return found.some(({ mark }) => mark === "!");
}

export async function checkReplacing(sizing: Sizing): Promise<void> {
  const replaced = replacesKeys(sizing.parsed) ? sizing.keys.filter(({ role }) => role === "lose") : [];
  if (replaced.length === 0) return;
  const read: SizingRead = (commands) => sizing.read(commands, replaced[0]?.db);
  const keys = replaced.map(({ key }) => key);
  await limitFreed({ ...sizing, read }, keys, "lazyfree-lazy-server-del", DELETE_HINT);
}

/** An expiry that has passed deletes the key on the spot. Of a later one, the preview warns. */
export async function checkExpiring(sizing: Sizing): Promise<void> {
  if (timeLeftAfter(sizing.parsed, Date.now()) > 0) return;
  const hint = "Use redis_delete_key, which frees it in the background.";
  await limitFreed(sizing, [sizing.key], "lazyfree-lazy-expire", hint);
}

/** A key that a write gives an expiry, or else deletes or replaces. `bytes` is Infinity if it is only known to be large. */
export type FreedKey = { db: number; key: Arg; type?: string; bytes: number; expires: boolean };

/** No smaller key takes 10 ms to free. */
const LARGE_BYTES = 1024 * 1024;
const MAX_MEASURED_KEYS = 100;
const WARNING_MS = 8;
/** Redis takes a collection of so few elements to be cheap to free, however large they are. */
const MAX_UNLAZY_ELEMENTS = 64;

/** Whether UNLINK and the lazyfree settings would free it in the background. */
function canFreeLazily({ type, length }: Size): boolean {
  return type !== "string" && (length === 0 || length > MAX_UNLAZY_ELEMENTS);
}

/** For a preview: what freeing these keys will do to other clients, if they would notice. */
export async function freeingWarning(
  keys: FreedKey[],
  read: SizingRead,
  hasUnlink: boolean,
): Promise<string | undefined> {
  const large = keys
    .filter(
      ({ type, bytes, expires }) =>
        bytes > LARGE_BYTES && (expires || type === "string" || !hasUnlink || bytes > MAX.freed),
    )
    .sort((one, other) => other.bytes - one.bytes || 0)
    .slice(0, MAX_MEASURED_KEYS);
  if (large.length === 0) return undefined;
  const measuring = large.map(async (each) => {
    const size = await sizeOfKey((commands) => read(commands, each.db), each.key, each.type);
    return { expires: each.expires, type: size.type, ms: freeingMs(size), canBeLazy: hasUnlink && canFreeLazily(size) };
  });
  const [expiresLazily, measured] = await Promise.all([isOn("lazyfree-lazy-expire", read), Promise.all(measuring)]);
  const stalling = measured.filter(({ expires, canBeLazy }) => !canBeLazy || (expires && !expiresLazily));
  // Keys expire one by one, but one command frees all that it removes together.
  const togetherMs = sumOf(stalling, ({ expires, ms }) => (expires ? 0 : ms));
  const [worst] = stalling
    .map((each) => (each.expires ? each : { ...each, ms: togetherMs }))
    .sort((one, other) => other.ms - one.ms);
  if (!worst || worst.ms < WARNING_MS) return undefined;
  const stall = `Redis frees a large ${worst.type} in one step, which could stall every client for about ${Math.round(worst.ms)} ms.`;
  if (!worst.expires) return stall;
  const way = " redis_delete_key frees it in the background, as expiry would with lazyfree-lazy-expire yes.";
  return `When it expires, ${stall}${worst.canBeLazy ? way : ""}`;
}
