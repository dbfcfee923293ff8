import type { Reply } from "../../../core/tool.ts";
import type { Masks } from "../../../core/values/masks.ts";
import { groupsOf } from "../batches.ts";
import type { Arg, Command } from "../command.ts";
import { brief } from "../read/names.ts";
import { showScore } from "../replies.ts";
import type { KeyTouch } from "../write/tasks.ts";

const SHOWN = { items: 20, valueChars: 2_000 };

export function firstFew<T>(items: T[], show: (item: T, at: number) => unknown): unknown[] {
  const rest = items.length - SHOWN.items;
  return [...items.slice(0, SHOWN.items).map(show), ...(rest > 0 ? [{ omitted: rest }] : [])];
}

/** A command as it will run. Each argument is masked as a value of the one before it, as a field's value is. */
export function showCommand(masks: Masks, command: Command): unknown[] {
  return firstFew(command, (arg, at) => brief(masks, arg, at > 1 ? [command[1], command[at - 1]] : []));
}

/** Shows what is written into one key. */
type Shower = (arg: Arg | undefined, field?: Arg, maxChars?: number) => unknown;
type CommandEffect = (args: Arg[], show: Shower) => Reply | undefined;

const gone: CommandEffect = () => ({ exists: false });

const setsFields: CommandEffect = (args, show) => ({
  sets: firstFew(groupsOf(args, 2), ([field, value]) => ({ field: show(field), value: show(value, field) })),
});

const setsValue: CommandEffect = ([given, option, seconds, ...more], show) => {
  const word = option === undefined ? undefined : String(option).toUpperCase();
  const value = show(given, undefined, SHOWN.valueChars);
  if (word === undefined) return { value, ttl_seconds: null };
  if (word === "KEEPTTL" && seconds === undefined) return { value };
  return word === "EX" && more.length === 0 ? { value, ttl_seconds: Number(String(seconds)) } : undefined;
};

const expires: CommandEffect = ([seconds, condition]) => {
  const ttl = Number(String(seconds));
  return condition !== undefined ? undefined : ttl > 0 ? { ttl_seconds: ttl } : { exists: false };
};

const setsScores: CommandEffect = (args, show) => {
  const isOption = /^[a-z]+$/i.test(String(args[0])) && !/^inf/i.test(String(args[0]));
  if (isOption) return undefined;
  return {
    sets: firstFew(groupsOf(args, 2), ([score, member]) => ({ member: show(member), score: showScore(score) })),
  };
};

function lists(name: string): CommandEffect {
  return (args, show) => ({ [name]: firstFew(args, (arg) => show(arg)) });
}

/** What a command leaves of its key, given the arguments after the key, where that needs no server to tell. */
const EFFECTS: Record<string, CommandEffect> = {
  DEL: gone,
  UNLINK: gone,
  GETDEL: gone,
  SET: setsValue,
  GETSET: setsValue,
  SETEX: ([seconds = "", given = ""], show) => setsValue([given, "EX", seconds], show),
  EXPIRE: expires,
  PERSIST: () => ({ ttl_seconds: null }),
  HSET: setsFields,
  HMSET: setsFields,
  ZADD: setsScores,
  RPUSH: lists("appends"),
  LPUSH: lists("prepends"),
  SADD: lists("adds"),
  HDEL: lists("removes"),
  SREM: lists("removes"),
  ZREM: lists("removes"),
};

/** What the write does to one key. A command with no simpler reading is shown as it is. */
export function afterOf(masks: Masks, uses: KeyTouch[]): Reply {
  let after: Reply = {};
  for (const { by, key } of uses) {
    const show: Shower = (arg, field, maxChars) => brief(masks, arg, [key, field], maxChars);
    const effect = EFFECTS[by.name]?.(by.command.slice(2), show) ?? { runs: showCommand(masks, by.command) };
    after = { ...(after.exists === false ? { replaces_contents: true } : after), ...effect };
  }
  return after;
}
