import type { WhereCondition } from "../../../core/values/filter/condition.ts";
import { filterOf } from "../../../core/values/filter/where.ts";
import type { Arg } from "../command.ts";
import type { RedisCall } from "../dialect.ts";
import { KeyReader } from "./key-reader.ts";

type KeyFilter = <Key extends Arg>(call: RedisCall, keys: Key[]) => Promise<{ matched: Key[]; notSearched: Key[] }>;

/** Checks `where`, and gives a function that narrows batch after batch of keys by it. A key that has gone is dropped. */
export function keyFilterOf(where: WhereCondition[]): KeyFilter {
  const filter = filterOf(where);
  const reader = new KeyReader(filter.paths);
  return async <Key extends Arg>(call: RedisCall, keys: Key[]) => {
    const matched: Key[] = [];
    const notSearched: Key[] = [];
    await reader.read(call, keys, (key, subject) => {
      const verdict = subject && filter.test(subject);
      if (verdict !== false) (verdict ? matched : notSearched).push(key);
    });
    return { matched, notSearched };
  };
}
