import { deserialize } from "node:v8";
import { invalid, refused } from "../../../core/failure.ts";
import { handle } from "../../../core/schema.ts";
import type { UndoRecord } from "../../../core/state/journal.ts";
import { orElse, type Reply } from "../../../core/tool.ts";
import { firstPiece } from "../../../core/values/pieces.ts";
import { bytesOf } from "../command.ts";
import { type RedisCall, tool } from "../dialect.ts";
import { planOf } from "../plan.ts";
import { placeOf, restoring, type Snapshot } from "../write/snapshot.ts";
import { db } from "./inputs.ts";

const MAX_LISTED = 50;

function namesOf(snapshots: Snapshot[], count: number): unknown[] {
  return snapshots.slice(0, count).map((snapshot) => firstPiece(bytesOf(placeOf(snapshot).key), Infinity, 600).shown);
}

function summaryOf({ id, tool, scope, time, keyCount }: UndoRecord): Reply {
  return { undo_id: id, tool, ...scope, age_seconds: Math.round((Date.now() - time) / 1000), key_count: keyCount };
}

async function list(_: unknown, { journal }: RedisCall): Promise<Reply> {
  const { records, more } = await journal.list(MAX_LISTED);
  return { records: records.map(summaryOf), omitted: more || undefined };
}

const undoOne = tool({
  name: "redis_undo",
  description:
    "Take back a write by its undo_id: restores value, type and expiry time, unless a key has changed since. Undo " +
    "several writes newest first. Without undo_id, lists what can be undone.",
  input: { undo_id: handle(), db },
  effect: "destroy",
  async plan({ undo_id = "" }, call) {
    const { journal } = call;
    const record = await journal.find(undo_id);
    if (!record) {
      throw invalid(
        "There is no such undo record: it was used, pushed out by newer ones, or belongs to another client or process.",
        "Call redis_undo without undo_id to list what can be undone.",
      );
    }
    if (record.environment !== call.environment) {
      throw refused(
        `That write was made in the environment ${record.environment}.`,
        "Switch there with use_connection.",
      );
    }

    const snapshots = (await Array.fromAsync(journal.parts(undo_id))).flatMap(({ data }): Snapshot[] =>
      deserialize(data),
    );
    const created = snapshots.filter(({ dump }) => dump === undefined);
    const outlook = (): Reply => {
      const expired = snapshots.filter(({ expiresAt }) => expiresAt > 0 && expiresAt <= Date.now());
      return {
        ...record.scope,
        undone: record.tool,
        restored: snapshots.length - created.length - expired.length,
        removed: created.length || undefined,
        already_expired: expired.length || undefined,
        keys: namesOf(snapshots, 20),
      };
    };
    const finish = (): Reply => {
      return outlook();
    };
    const plan = planOf(call, restoring(snapshots), finish, outlook);
    const isUnsure = snapshots.some(({ after }) => !after);
    return {
      ...plan,
      confirm: isUnsure ? "What that write left is unknown, so a later change cannot be ruled out." : undefined,
    };
  },
});

export const undo = orElse(undoOne, ({ undo_id }) =>
  undo_id === undefined ? { effect: "read", run: list } : undefined,
);
