import type { Arg, Command } from "../command.ts";
import type { Parsed } from "./parse.ts";

/** What a command does to one key. */
export type KeyUse = {
  key: Arg;
  /**
   * `read`: only read. `add`: changed or created, but nothing that it holds can be lost (RPUSH, INCR, SET NX, the
   * source of a RENAME). `lose`: what it holds may be overwritten, removed or made to expire.
   */
  role: "read" | "add" | "lose";
  /** Set when the key is in another database than the call's (MOVE, COPY ... DB). */
  db?: number;
};

/** What the command table knows about one command with its arguments. */
export type Classified = {
  /** Upper case, with the subcommand: `XGROUP CREATE`. */
  name: string;
  /** What to send: our own spelling of the name and subcommand, then the arguments. */
  command: Command;
  effect: "read" | "write";
  /** Every key that it names, in order. */
  keys: KeyUse[];
  /** The TYPE of a key that it creates or replaces. Absent when it takes its source's type or creates nothing. */
  creates?: string;
  /**
   * For a write to named parts of one key: small reads that show exactly the parts that it overwrites or removes
   * (HGET for each field of an HSET). If each answers nil, the write loses nothing.
   */
  touches?: Command[];
  /** Why a snapshot of its keys would not take this write back, as when a module changes keys that it does not name. */
  beyondUndo?: string;
  /** For a write: its arguments by name, and its row of the table. */
  parsed?: Parsed;
};

/** Who wrote a command, which decides what it may be. */
export type Origin =
  /** The model, through redis_query or redis_execute. Only the allow-list; every limit applies. */
  | "raw"
  /** A typed tool, around keys and values from the model. Every limit applies. */
  | "tool"
  /**
   * A tool, around keys and values that came from the server. The prefix and the db range hold, the key and value
   * lengths do not, and the fixed commands of diagnosis and undo are in reach.
   */
  | "internal";
