import type { Term } from "../syntax.ts";
import type { Traits } from "./traits.ts";

/** Syntax by command, in the notation of syntax.ts. Commands with the same syntax share a row: `TTL,PTTL`. */
type SyntaxByCommand = Record<string, string>;

export type CommandGroup = {
  /** The TYPE of the keys that `creators` make. */
  type?: string;
  reads?: SyntaxByCommand;
  /** Writes that can create a key of this type. */
  creators?: SyntaxByCommand;
  writes?: SyntaxByCommand;
  /** Its commands that name no key show or change keys all the same, so no key prefix can hold for them. */
  reachesAnyKey?: boolean;
  /** Why its `writes` and `creators` cannot be undone. */
  beyondUndo?: string;
};

/** One command of the table. */
export type CommandRow = {
  name: string;
  syntax: string;
  effect: "read" | "write";
  creates?: string;
  group: CommandGroup;
};
export type CommandEntry = CommandRow & { words: string[]; terms: Term[]; isInternal: boolean; traits: Traits };
