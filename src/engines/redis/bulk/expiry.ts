import type { Arg, Command, Resp } from "../command.ts";
import { type RedisCall, serverTime } from "../dialect.ts";
import type { Features } from "../driver/features.ts";
import { numberOf } from "../replies.ts";

export function expiryCommand(key: Arg, { expireTime }: Features): Command {
  return [expireTime ? "PEXPIRETIME" : "PTTL", key];
}

/** Turns replies to `expiryCommand` into milliseconds since 1970. Call it just before the commands are sent. */
export async function expiryReader(
  call: RedisCall,
  { expireTime }: Features,
): Promise<(reply: Resp | undefined) => number | undefined> {
  const start = expireTime ? 0 : await serverTime(call);
  return (reply) => {
    const expiry = numberOf(reply);
    return expiry < 0 ? undefined : start + expiry;
  };
}
