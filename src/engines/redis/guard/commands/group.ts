import type { Term } from "../syntax.ts";
import type { Traits } from "./traits.ts";

/** Syntax by command, in the notation of syntax.ts. Commands with the same syntax share a row: `TTL,PTTL`. */
export type Rows = Record<string, string>;

export type Group = {
  /** The TYPE of the keys that `creators` make. */
  type?: string;
  reads?: Rows;
  /** Writes that can create a key of this type. */
  creators?: Rows;
  writes?: Rows;
  /** Its commands that name no key show or change keys all the same, so no key prefix can hold for them. */
  reachesAnyKey?: boolean;
  /** Why its `writes` and `creators` cannot be undone. */
  beyondUndo?: string;
};

/** One command of the table. */
export type Row = { name: string; syntax: string; effect: "read" | "write"; creates?: string; group: Group };
export type Entry = Row & { words: string[]; terms: Term[]; isInternal: boolean; traits: Traits };
