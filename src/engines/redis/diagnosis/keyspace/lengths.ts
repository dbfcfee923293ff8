import { ask, type RedisCall } from "../../dialect.ts";
import { lengthCommand } from "../../keys/index.ts";
import { optionalNumber } from "../../replies.ts";

/** Undefined for a type that has no length, or where the server does not tell it. */
export async function lengthsOf(
  call: RedisCall,
  keys: { key: Buffer; type: string }[],
): Promise<(number | undefined)[]> {
  const commands = keys.map(({ type, key }) => lengthCommand(type, key));
  const replies = (await ask(call, commands.flat())).values();
  return commands.map(([command]) => command && optionalNumber(replies.next().value));
}
