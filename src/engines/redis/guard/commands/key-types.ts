import type { Arg, Command } from "../../command.ts";

/** What TYPE answers for a RedisJSON document. */
export const JSON_TYPE = "ReJSON-RL";

const LENGTH_COMMANDS = new Map([
  ["string", "STRLEN"],
  ["hash", "HLEN"],
  ["list", "LLEN"],
  ["set", "SCARD"],
  ["zset", "ZCARD"],
  ["stream", "XLEN"],
  ["vectorset", "VCARD"],
  ["array", "ARCOUNT"],
]);

/** The command that gives a string's bytes or a collection's elements, for the types that have one. */
export function lengthCommand(type: string, key: Arg): Command[] {
  const name = LENGTH_COMMANDS.get(type);
  return name ? [[name, key]] : [];
}
