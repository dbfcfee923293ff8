import type { CheckedPart as Part } from "../dialect.ts";
import type { Classified, KeyUse } from "../guard/types.ts";
import type { Features } from "./features.ts";
import { type Fetch, idOf, type Place } from "./queries.ts";
import { SNAPSHOT_BYTES } from "./snapshot.ts";
import { MAX_UNDO_KEY_BYTES, type Survey } from "./survey.ts";

export const MAX_UNDO_BYTES = 16 * 1024 * 1024;

/** One use of a key by one command. */
export type Use = Place & { role: KeyUse["role"]; by: Classified };

export function usesOf(parts: Part[], home: number): Use[] {
  return parts.flatMap(({ checked, db = home }) =>
    checked.flatMap((by) => by.keys.map((use) => ({ db: use.db ?? db, key: use.key, role: use.role, by }))),
  );
}

export function distinct<T extends Place>(places: T[]): T[] {
  return places.length < 2 ? places : [...new Map(places.map((place) => [idOf(place), place])).values()];
}

/** Why a write to these keys cannot be undone, if it cannot. */
export function undoObstacle(uses: Use[], keys: Survey, features: Features, room: number): string | undefined {
  const beyond = uses.find((use) => use.by.beyondUndo)?.by.beyondUndo;
  if (beyond || uses.length === 0) return beyond ?? "It names no key.";
  if (room === 0) return "An undo record would end with this process.";
  if (!features.transactions || !features.dump || !features.restore || !features.expireAt) {
    return "This server or user lacks what undo needs: DUMP, RESTORE, PEXPIREAT, WATCH and MULTI.";
  }
  let bytes = 0;
  for (const found of keys.values()) {
    if (found.bytes > MAX_UNDO_KEY_BYTES) return "A key is above 1 MB, the limit for undo.";
    bytes += found.bytes;
  }
  if (bytes > MAX_UNDO_BYTES) return "The keys together are above 16 MB, the limit for undo.";
  if (bytes + keys.size * SNAPSHOT_BYTES > room) return "Its undo record would push out an earlier page of this run.";
  return undefined;
}

/** Whether a command takes data away and puts none in its place. */
export function onlyRemoves({ by }: Use): boolean {
  return /DEL|UNLINK|EXPIRE|TRIM|REM|POP/.test(by.name);
}

/** The uses that may overwrite or remove something that exists. */
export function losingUses(uses: Use[], keys: Survey): Use[] {
  return uses.filter((use) => use.role === "lose" && keys.get(idOf(use))?.type !== "none");
}

/** Whether each of these uses names only parts, such as hash fields, that do not exist yet. */
export async function touchesNothing(losing: Use[], fetch: Fetch): Promise<boolean> {
  if (losing.some((use) => !use.by.touches)) return false;
  const replies = await fetch(losing.map(({ db, by }) => ({ db, commands: by.touches ?? [] })));
  return replies.flat().every((reply) => reply === null);
}
