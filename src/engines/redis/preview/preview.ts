import { replyRoom } from "../../../core/reply-budget.ts";
import type { Reply } from "../../../core/tool.ts";
import { sumOf } from "../../../core/totals.ts";
import { type Change, featuresOf, fetchOf, type RedisCall } from "../dialect.ts";
import { checkCommand } from "../guard/check.ts";
import { readValue } from "../read/value.ts";
import { show } from "../replies.ts";
import { verify } from "../write/expectations.ts";
import { idOf } from "../write/queries.ts";
import { distinct, type Use, undoObstacle, usesOf } from "../write/risk.ts";
import { type Survey, type Surveyed, survey } from "../write/survey.ts";
import { afterOf, brief, leading } from "./effects.ts";
import { endTakenBy, pinsOf } from "./pins.ts";

const MAX_SHOWN_KEYS = 10;
const MAX_SHOWN_ELEMENTS = 20;

/** Words a preview, given the keys as they stand. */
export type Describe = (keys: Survey, uses: Use[], call: RedisCall) => Reply | Promise<Reply>;

async function beforeOf(
  call: RedisCall,
  { db, key, type, bytes }: Surveyed,
  uses: Use[],
  room: number,
): Promise<Reply> {
  if (type === "none") return { exists: false };
  const size = { type, bytes: Number.isFinite(bytes) ? bytes : undefined };
  if (db !== call.scope.db) return size;
  const count = type === "string" ? undefined : MAX_SHOWN_ELEMENTS;
  const { exists, next_cursor, finished, hint, offset, degraded, ...shown } = await readValue(
    call,
    key,
    { count, reverse: uses.some(({ by }) => endTakenBy(by) === "last") && ["list", "zset"].includes(type) },
    room,
  );
  const touches = uses
    .flatMap(({ by }) => by.touches ?? [])
    .filter(([name]) => /^(HGET|ZSCORE|LINDEX)$/.test(String(name)));
  if (finished || touches.length === 0) return { ...size, ...shown };
  // The first page of a large key may hold none of the parts that the write is about.
  const parts = touches.slice(0, MAX_SHOWN_ELEMENTS).map(async ([, , field]) => {
    const { value = null } = await readValue(call, key, { field: String(field), count: 200 }, 400).catch(
      (): Reply => ({}),
    );
    return { field: brief(field), value };
  });
  return { ...size, length: shown.length, ttl_seconds: shown.ttl_seconds, touched: await Promise.all(parts) };
}

export const describeValues: Describe = async (keys, uses, call) => {
  const written = [...Map.groupBy(uses, idOf)].filter(([, own]) => own.some(({ role }) => role !== "read"));
  const shown = written.slice(0, MAX_SHOWN_KEYS);
  const room = Math.min(4_000, replyRoom(call.settings) / (3 * shown.length));
  const changes = shown.map(async ([id, own]) => {
    const found = keys.get(id) as Surveyed;
    const db = found.db === call.scope.db ? undefined : found.db;
    return { key: show(found.key), db, before: await beforeOf(call, found, own, room), after: afterOf(own) };
  });
  const others = written.slice(MAX_SHOWN_KEYS).map(([, [use]]) => use?.key);
  const command = uses.length === 0 ? undefined : [...new Set(uses.map(({ by }) => by.name))].join(", ");
  return {
    command,
    changes: await Promise.all(changes),
    other_keys: others.length > 0 ? leading(others, brief) : undefined,
  };
};

export const describeMany: Describe = (keys) => {
  const found = [...keys.values()].filter(({ type }) => type !== "none");
  const sized = found.filter(({ bytes }) => Number.isFinite(bytes));
  return {
    count: found.length,
    bytes: sumOf(sized, ({ bytes }) => bytes),
    keys_of_unknown_size: found.length - sized.length || undefined,
    sample_keys: found.slice(0, MAX_SHOWN_ELEMENTS).map(({ key }) => brief(key)),
  };
};

/** Shows a change, and ties it to the data that was shown. */
export async function previewChange(
  call: RedisCall,
  change: Change,
  describe: Describe,
  knownObstacle: string | undefined,
): Promise<{ shown: Reply; op: Change }> {
  const fetch = fetchOf(call);
  const parts = change.parts.map((part) => ({
    ...part,
    checked: part.commands.map((command) => checkCommand(command, change.origin, call.settings)),
  }));
  const uses = usesOf(parts, call.scope.db);
  const features = await featuresOf(call, uses[0]?.key ?? "");
  const keys = await survey(distinct(uses), features, fetch);
  await verify(change.expect, keys, features, fetch);
  // Pinned first and shown second: a change in between is then a conflict, and never an unseen loss.
  const pins = await pinsOf(uses, keys, features, fetch);
  const room = Infinity;
  const noUndo = change.isUndo
    ? "An undo is not recorded."
    : (knownObstacle ?? undoObstacle(uses, keys, features, room));
  const shown = { ...(await describe(keys, uses, call)), undoable: !noUndo, no_undo: noUndo };
  return { shown, op: { ...change, promisesUndo: !noUndo, expect: [...pins, ...change.expect] } };
}
