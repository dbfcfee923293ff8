import type { Reply } from "../../../core/tool.ts";
import { firstPiece } from "../../../core/values/pieces.ts";
import { type Arg, bytesOf } from "../command.ts";
import { groupsOf, showScore } from "../replies.ts";
import type { Use } from "../write/risk.ts";

const SHOWN = { items: 20, chars: 200, valueChars: 2_000 };

export function brief(arg: Arg | undefined, maxChars: number = SHOWN.chars): unknown {
  const bytes = bytesOf(arg ?? "");
  const { shown, used } = firstPiece(bytes, maxChars, 2 * maxChars);
  return used < bytes.length ? { start: shown, length: bytes.length } : shown;
}

export function leading<T>(items: T[], show: (item: T) => unknown): unknown[] {
  const rest = items.length - SHOWN.items;
  return [...items.slice(0, SHOWN.items).map((item) => show(item)), ...(rest > 0 ? [{ omitted: rest }] : [])];
}

const fields = (args: Arg[]): unknown[] =>
  leading(groupsOf(args, 2), ([field, value]) => ({ field: brief(field), value: brief(value) }));
const value = (arg: Arg | undefined): unknown => brief(arg, SHOWN.valueChars);
const gone = (): Reply => ({ exists: false });

function afterSet([given, option, seconds, ...more]: Arg[]): Reply | undefined {
  const word = option === undefined ? undefined : String(option).toUpperCase();
  if (word === undefined) return { value: value(given), ttl_seconds: null };
  if (word === "KEEPTTL" && seconds === undefined) return { value: value(given) };
  return word === "EX" && more.length === 0 ? { value: value(given), ttl_seconds: Number(String(seconds)) } : undefined;
}

function afterExpire([seconds, condition]: Arg[]): Reply | undefined {
  const ttl = Number(String(seconds));
  return condition !== undefined ? undefined : ttl > 0 ? { ttl_seconds: ttl } : gone();
}

function afterScores(args: Arg[]): Reply | undefined {
  if (/^(NX|XX|GT|LT|CH|INCR)$/i.test(String(args[0]))) return undefined;
  const pairs = groupsOf(args, 2);
  return { sets: leading(pairs, ([score, member]) => ({ member: brief(member), score: showScore(score) })) };
}

/** What a command leaves of its key, given the arguments after the key, where that needs no server to tell. */
const EFFECTS: Record<string, (args: Arg[]) => Reply | undefined> = {
  DEL: gone,
  UNLINK: gone,
  GETDEL: gone,
  SET: afterSet,
  GETSET: afterSet,
  SETEX: ([seconds = "", given = ""]) => afterSet([given, "EX", seconds]),
  EXPIRE: afterExpire,
  PERSIST: () => ({ ttl_seconds: null }),
  HSET: (args) => ({ sets: fields(args) }),
  HMSET: (args) => ({ sets: fields(args) }),
  ZADD: afterScores,
  RPUSH: (args) => ({ appends: leading(args, brief) }),
  LPUSH: (args) => ({ prepends: leading(args, brief) }),
  SADD: (args) => ({ adds: leading(args, brief) }),
  HDEL: (args) => ({ removes: leading(args, brief) }),
  SREM: (args) => ({ removes: leading(args, brief) }),
  ZREM: (args) => ({ removes: leading(args, brief) }),
};

/** What the write does to one key. A command with no simpler reading is shown as it is. */
export function afterOf(uses: Use[]): Reply {
  let after: Reply = {};
  for (const { by } of uses) {
    const effect = EFFECTS[by.name]?.(by.command.slice(2)) ?? { runs: leading(by.command, brief) };
    after = { ...(after.exists === false ? { replaces_contents: true } : after), ...effect };
  }
  return after;
}
