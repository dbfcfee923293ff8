import type { WriteSummary } from "../../core/dialect.ts";
import { type Call, type DefineTool, toolsOf } from "../../core/tool.ts";
import type { Arg, Command, Resp } from "./command.ts";
import { must } from "./errors.ts";
import type { Classified, Origin } from "./guard/types.ts";
import type { Expectation } from "./write/expectations.ts";
import type { Features } from "./write/features.ts";
import { type Fetch, fetchByDatabase, MAX_FETCH_BYTES } from "./write/queries.ts";

/** The servers behind an environment, as `host:port`. */
export type Layout = {
  kind: "standalone" | "cluster" | "sentinel";
  primaries: string[];
  /** Known in a cluster only. */
  replicas: string[];
  sentinels: string[];
  version?: string;
  /** Changes whenever keys move to another server. */
  stamp: string;
};

/** Commands that only read, sent together. In a cluster each goes where its first key lives. */
export type Read = {
  kind: "read";
  commands: Command[];
  origin: Origin;
  /** Another database than the call's. */
  db?: number;
  /** One server of the layout, for commands that name no key. */
  node?: string;
  /** The byte limit on the replies, if not 4 MB. */
  maxBytes?: number;
  /** The reply may pass the byte limit, so it must not share a connection. */
  alone?: boolean;
};

/** Commands that run as one transaction. */
export type Part = {
  commands: Command[];
  db?: number;
  /** They replace their first key, which is to keep its expiry time. */
  keepsExpiry?: boolean;
};
export type CheckedPart = Part & { checked: Classified[] };

/** A write. Its parts are independent, so a large one can run in batches and on several nodes. */
export type Change = {
  kind: "change";
  parts: Part[];
  origin: Origin;
  /** What must hold when it runs. */
  expect: Expectation[];
  /** It takes a write back, and is itself not recorded. */
  isUndo?: boolean;
  /** Its preview said that it can be undone, so the confirmation covers no loss for good. */
  promisesUndo?: boolean;
};

export type CheckedChange = Omit<Change, "parts"> & { parts: CheckedPart[] };

/** Listens to one server on a connection of its own: to every command, or to the channels that match a glob. */
export type Listen = {
  kind: "listen";
  node: string;
  channels?: string;
  seconds: number;
  maxMessages: number;
  /** It ends when Redis holds this much that was not read yet. */
  maxBufferBytes: number;
  signal: AbortSignal;
};
export type Heard = {
  messages: Resp[];
  seconds: number;
  endedBy: "time" | "count" | "bytes" | "buffer" | "closed" | "cancelled";
};

type Question = Listen | { kind: "layout"; fresh: boolean } | { kind: "features"; key: Arg };

export type Redis = {
  read: Read | Question;
  checkedRead: ((Read & { checked: Classified[] }) | Question) & { db: number };
  answers: { read: Resp[]; listen: Heard; layout: Layout; features: Features };
  write: Change;
  checkedWrite: WriteSummary & { change: CheckedChange; db: number };
  /** One reply for each command, in order. */
  written: Resp[];
  scope: { db: number };
};
export type RedisCall = Call<Redis>;

export const tool: DefineTool<Redis> = toolsOf<Redis>();

type ReadOptions = Partial<Omit<Read, "kind" | "commands">>;

/** Runs reads through the guard. The server's errors come back as values: see `must`. */
export function ask(call: RedisCall, commands: Command[], options?: ReadOptions): Promise<Resp[]> {
  return call.read({ kind: "read", commands, origin: "internal", ...options });
}

/** `none` for a key that does not exist. */
export async function typeOf(call: RedisCall, key: Arg): Promise<string> {
  return String(must((await ask(call, [["TYPE", key]]))[0]));
}

export function fetchOf(call: RedisCall): Fetch {
  return fetchByDatabase((db, commands) => ask(call, commands, { db, maxBytes: MAX_FETCH_BYTES }));
}

/** False where the server does not tell its version. */
export function isAtLeast({ version = "0" }: Layout, wanted: number): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return major + Math.min(minor, 9) / 10 >= wanted;
}

/** `fresh` asks the cluster or the sentinels again. */
export function layoutOf(call: RedisCall, fresh = false): Promise<Layout> {
  return call.read({ kind: "layout", fresh });
}

export function featuresOf(call: RedisCall, key: Arg): Promise<Features> {
  return call.read({ kind: "features", key });
}
