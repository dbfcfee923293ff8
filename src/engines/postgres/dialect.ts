import type { WriteSummary } from "../../core/dialect.ts";
import { asFailure } from "../../core/failure.ts";
import { type Call, type DefineTool, type Reply, toolsOf } from "../../core/tool.ts";
import type { Masks } from "../../core/values/masks.ts";
import type { Fixed } from "./fixed.ts";
import type { ParsedRead } from "./guard/read.ts";

export type Cell = string | null;
export type Address = { host: string; port: number };
export type Shard = { database: string; tableGroup: string; shard: string };

/** A statement's rows, as Postgres spells them. */
export type Rows = {
  columns: string[];
  rows: Cell[][];
  /** False when rows were left out at the limit. */
  finished: boolean;
  cutValues: { column: number; value_original_length: number }[];
  /** A credential was masked in a value. */
  redacted: boolean;
  /** Such as `UPDATE 3`. */
  tag: string;
};
export type Executed = Rows & { settings: Reply };

export type PlanRequest = {
  queries: string[];
  /** CREATE INDEX statements, whose indexes exist only for the planner. */
  indexes?: string[];
  /** `analyze` runs the queries. `verbose` is JSON with every name qualified. */
  form: "text" | "analyze" | "verbose";
  /** Also plans data changes, which are never run. */
  changes?: boolean;
};
export type Plans = { plans: string[]; indexes: { name: string; bytes: number }[] };

export type AdminOp = { kind: "admin"; operation: string; request: Reply };
export type ReadOp =
  | { kind: "select"; sql: string; masks?: Masks }
  | ({ kind: "plan" } & PlanRequest)
  /** The only operation that can go straight to a node. `ownPath` finds names as a caller's SQL does. */
  | { kind: "fixed"; query: Fixed; values: unknown[]; node?: Address; ownPath?: boolean }
  | AdminOp;
export type WriteOp =
  | { kind: "write"; sql: string; masks?: Masks }
  | AdminOp
  /** `primary` is the node that the preview showed. */
  | { kind: "switch"; shard: Shard; reason: string; waitSeconds: number; primary?: string };

export type Postgres = {
  read: ReadOp;
  /** With what the parser found in each statement: the queries, then the hypothetical indexes. */
  checkedRead: { op: ReadOp; statements: ParsedRead[] };
  answers: { select: Executed; plan: Plans; fixed: unknown[]; admin: Reply };
  write: WriteOp;
  checkedWrite: WriteSummary & { op: WriteOp };
  written: Executed | Reply;
  scope: { db: string };
};
export type PgCall = Call<Postgres>;

export const tool: DefineTool<Postgres> = toolsOf<Postgres>();

/** The rows of one of our own queries, with numbers, booleans and JSON decoded. */
export function ask<Row = Reply>(call: PgCall, query: Fixed, values: unknown[] = [], node?: Address): Promise<Row[]> {
  return call.read({ kind: "fixed", query, values, node }) as Promise<Row[]>;
}

export function plan(call: PgCall, request: PlanRequest): Promise<Plans> {
  return call.read({ kind: "plan", ...request });
}

/** What the first line of a text plan estimates. */
export function planCost(text = ""): number {
  return Number(/\(cost=[\d.]+\.\.([\d.]+) rows=\d+ width=\d+\)(?: \(actual [^\n]*)?$/m.exec(text)?.[1]);
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function hasAdmin({ settings }: Pick<PgCall, "settings">): boolean {
  return settings["postgres.admin-url"] !== "";
}

/** Why one part of a call failed, for a result that shows the other parts. */
export function reasonOf(call: PgCall, error: unknown): string {
  return call.redact(asFailure(error).message);
}
