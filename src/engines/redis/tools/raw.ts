import * as v from "valibot";
import type { Settings } from "../../../config/table.ts";
import { Failure, refused } from "../../../core/failure.ts";
import { replyRoom } from "../../../core/reply-budget.ts";
import { listOf, text } from "../../../core/schema.ts";
import { orElse, type Reply, type Tool } from "../../../core/tool.ts";
import { sumOf } from "../../../core/totals.ts";
import type { Command, Resp } from "../command.ts";
import { ask, layoutOf, type Redis, type RedisCall, tool } from "../dialect.ts";
import { must } from "../errors.ts";
import { checkCommand } from "../guard/check.ts";
import { splitCommand } from "../guard/split.ts";
import type { Classified } from "../guard/types.ts";
import { planOf } from "../plan.ts";
import { firstPiece } from "../read/pieces.ts";
import { numberOf, show, showInteger } from "../replies.ts";
import { db } from "./inputs.ts";

const input = {
  command: text("One command, quoted as in redis-cli"),
  args: v.optional(listOf(text(), "More arguments, appended as they are")),
  db,
};
type Raw = { command: string; args?: string[] };

function commandOf({ command, args = [] }: Raw): Command {
  return [...splitCommand(command), ...args];
}

/** A raw reply has no cursor, so what passes the limits is cut and marked. */
function shapeReply(whole: Resp, settings: Settings): Reply {
  const { "redis.max-value-chars": maxChars, "redis.max-list-values": maxItems } = settings;
  const marks: Reply = {};
  function shape(reply: Resp): unknown {
    if (Array.isArray(reply)) {
      if (reply.length > maxItems) marks.omitted = Number(marks.omitted ?? 0) + reply.length - maxItems;
      return reply.slice(0, maxItems).map(shape);
    }
    if (reply instanceof Error) return { error: reply.message };
    if (!(reply instanceof Buffer)) return reply && showInteger(reply as string);
    const { shown, used } = firstPiece(reply, maxChars, replyRoom(settings));
    if (used < reply.length) marks.value_truncated = true;
    if (used < reply.length && reply === whole) marks.value_original_length = reply.length;
    return shown;
  }
  const reply = shape(whole);
  const hint = "The reply is cut. redis_get_value and redis_scan_keys page through everything.";
  return Object.keys(marks).length > 0 ? { reply, ...marks, hint } : { reply };
}

async function readRaw(call: RedisCall, command: Command, { name }: Classified): Promise<Reply> {
  const { primaries } = await layoutOf(call);
  const options = { origin: "raw", alone: true } as const;
  if (primaries.length > 1 && name === "SCAN") {
    throw refused("In a cluster, SCAN would see the keys of one node only.", "Use redis_scan_keys.");
  }
  if (primaries.length > 1 && name === "DBSIZE") {
    const sizes = await Promise.all(primaries.map((node) => ask(call, [command], { ...options, node })));
    return { reply: sumOf(sizes, ([size]) => numberOf(size)) };
  }
  return shapeReply(must((await ask(call, [command], options))[0]), call.settings);
}

function onlyReading(name: string, description: string, reason: string, hint: string): Tool<Redis> {
  return tool({
    name,
    description,
    input,
    effect: "read",
    run(given, call) {
      const command = commandOf(given);
      const classified = checkCommand(command, "raw", call.settings);
      if (classified.effect === "read") return readRaw(call, command, classified);
      const fields = { command: classified.name, keys: classified.keys.map(({ key }) => show(key)) };
      throw new Failure("refused", `${classified.name} writes, and ${reason}.`, hint, fields);
    },
  });
}

export const query = onlyReading(
  "redis_query",
  "Run one raw Redis command that only reads, such as ZRANGEBYSCORE or XPENDING. One that would stall Redis is refused.",
  "redis_query only reads",
  "Use redis_execute, unless this server is read-only.",
);

export const executeReadOnly = onlyReading(
  "redis_execute",
  "The same as redis_query, since this server is read-only.",
  "this server is read-only",
  "Only its operator can change that setting.",
);

const executeWrite = tool({
  name: "redis_execute",
  description:
    "Run one raw Redis data command, such as INCR, HDEL or EXPIRE. Writes can be undone like those of the typed " +
    "tools. Admin, script, blocking and transaction commands are refused. For reads, use redis_query.",
  input,
  effect: "destroy",
  async plan(given, call) {
    const parts = [{ commands: [commandOf(given)] }];
    return planOf(call, { origin: "raw", parts }, ([reply = null]) => shapeReply(reply, call.settings));
  },
});

export const execute = orElse(executeWrite, (given, settings) => {
  const command = commandOf(given);
  const classified = checkCommand(command, "raw", settings);
  if (classified.effect !== "read") return undefined;
  return { effect: "read", run: (_, call) => readRaw(call, command, classified) };
});
