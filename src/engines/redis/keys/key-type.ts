import type { Arg, Command } from "../command.ts";

/** All that we know about one type of key. */
export type KeyType = {
  /** As TYPE answers. */
  name: string;
  /** The command that gives a string's bytes or a collection's elements. */
  lengthCommand?: string;
  /** Reads everything that a small key holds, to search it. */
  contents?(key: Arg): Command;
};
