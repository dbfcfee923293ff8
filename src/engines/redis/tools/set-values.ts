import * as v from "valibot";
import { isRecord } from "../../../core/arguments.ts";
import { refused } from "../../../core/failure.ts";
import { accepting, flag, integer, listOf, oneOf } from "../../../core/schema.ts";
import type { Plan, Reply } from "../../../core/tool.ts";
import type { Arg, Command, Resp } from "../command.ts";
import { type Redis, type RedisCall, tool } from "../dialect.ts";
import { planOf } from "../plan.ts";
import { numberOf, show, spellScore } from "../replies.ts";
import { bytes, db, nameOf, ttlSeconds } from "./inputs.ts";

/** Redis takes this many elements in a few milliseconds. */
const MAX_ELEMENTS = 10_000;

const key = bytes();
const ttl_seconds = v.optional(ttlSeconds);
const replace = v.optional(flag("Swap the contents instead of merging"));
const fields = accepting(listOf(v.strictObject({ field: bytes(), value: bytes() }), "", 1), (given) =>
  isRecord(given) ? Object.entries(given).map(([field, value]) => ({ field, value })) : given,
);

type KeyOptions = { key: Arg; replace?: boolean; ttl_seconds?: number };

function withinLimit<T>(elements: T[]): T[] {
  if (elements.length <= MAX_ELEMENTS) return elements;
  throw refused(
    `One call writes at most ${MAX_ELEMENTS} elements, so that Redis is not held up.`,
    "Write them in several calls.",
  );
}

function flatten(pairs: { field: Arg; value: Arg }[], call: RedisCall): Arg[] {
  return withinLimit(pairs).flatMap(({ field, value }) => [nameOf(field, call), value]);
}

/** One command, given without its key, on a key of one type, in one transaction with its replacing and its TTL. */
function typedWrite(
  call: RedisCall,
  type: string,
  target: KeyOptions,
  [name = "", ...rest]: Command,
  result: (reply: Resp) => Reply,
): Plan<Redis> {
  const { replace, ttl_seconds } = target;
  const key = nameOf(target.key, call);
  const command = [name, key, ...rest];
  const commands = [
    ...(replace ? [["UNLINK", key]] : []),
    command,
    ...(ttl_seconds ? [["EXPIRE", key, String(ttl_seconds)]] : []),
  ];
  return planOf(
    call,
    {
      parts: [{ commands, keepsExpiry: replace && !ttl_seconds }],
      expect: [{ db: call.scope.db, key, types: ["none", type] }],
    },
    (replies) => ({ key: show(key), ...result(replies[commands.indexOf(command)] ?? null), ttl_seconds }),
  );
}

export const setString = tool({
  name: "redis_set_string",
  description: "Write a string. The key keeps its TTL unless ttl_seconds is given.",
  input: { key, value: bytes(), ttl_seconds, db },
  effect: "destroy",
  async plan({ key: given, value, ttl_seconds }, call) {
    const key = nameOf(given, call);
    const command = ["SET", key, value, ...(ttl_seconds ? ["EX", String(ttl_seconds)] : ["KEEPTTL"])];
    const expect = [{ db: call.scope.db, key, types: ["none", "string"] }];
    return planOf(call, { parts: [{ commands: [command] }], expect }, () => ({
      key: show(key),
      length: Buffer.byteLength(value),
      ttl_seconds,
    }));
  },
});

export const setHash = tool({
  name: "redis_set_hash",
  description: "Set fields of a hash. Other fields and the TTL stay.",
  input: { key, fields, replace, ttl_seconds, db },
  effect: "destroy",
  // Before Redis 4, HSET takes one field only.
  plan: async (input, call) =>
    typedWrite(call, "hash", input, ["HMSET", ...flatten(input.fields, call)], () => ({
      written: input.fields.length,
    })),
});

export const setList = tool({
  name: "redis_set_list",
  description: "Push values onto a list, one after another. The TTL stays.",
  input: {
    key,
    values: listOf(bytes(), "", 1),
    push_mode: v.optional(
      accepting(oneOf(["right", "left"], "Default: right (RPUSH)"), (given) =>
        typeof given === "string"
          ? given
              .toLowerCase()
              .replace(/^rpush$/, "right")
              .replace(/^lpush$/, "left")
          : given,
      ),
    ),
    replace,
    ttl_seconds,
    db,
  },
  effect: "destroy",
  async plan(input, call) {
    const command = [input.push_mode === "left" ? "LPUSH" : "RPUSH", ...withinLimit(input.values)];
    return typedWrite(call, "list", input, command, (length) => ({ length: numberOf(length) }));
  },
});

export const setZset = tool({
  name: "redis_set_zset",
  description: "Add members to a sorted set, or change their scores. Other members and the TTL stay.",
  input: {
    key,
    members: listOf(v.strictObject({ member: bytes(), score: v.number() }), "", 1),
    replace,
    ttl_seconds,
    db,
  },
  effect: "destroy",
  async plan(input, call) {
    const pairs = withinLimit(input.members).flatMap(({ member, score }) => [spellScore(score), nameOf(member, call)]);
    return typedWrite(call, "zset", input, ["ZADD", ...pairs], (added) => ({ added: numberOf(added) }));
  },
});

export const addToStream = tool({
  name: "redis_add_to_stream",
  description: "Append one entry to a stream, and get its ID.",
  input: {
    key,
    fields,
    max_len: v.optional(integer("Then drop the oldest entries beyond this many", 1)),
    approximate: v.optional(flag("Trim in whole blocks, which is cheaper")),
    ttl_seconds,
    db,
  },
  effect: "destroy",
  async plan(input, call) {
    const trim = input.max_len ? ["MAXLEN", ...(input.approximate ? ["~"] : []), String(input.max_len)] : [];
    const command = ["XADD", ...trim, "*", ...flatten(input.fields, call)];
    return typedWrite(call, "stream", input, command, (id) => ({ id: String(id) }));
  },
});
