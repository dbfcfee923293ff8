export type Reply = Record<string, unknown>;

/** The types that one engine speaks. The core passes them along and never looks inside. */
export type Dialect = {
  /** An operation that only reads, what the guard makes of it, and the answer to each kind. */
  read: { kind: string };
  checkedRead: object;
  answers: Record<string, unknown>;
  /** An operation that changes something, what the guard makes of it, and its answer. */
  write: unknown;
  checkedWrite: WriteSummary;
  written: unknown;
  /** Where a call runs, such as `{ db }`. It joins every result. */
  scope: Reply;
};

/** What the audit line says of a write: command names and keys (or tables, ids), never values. */
export type WriteSummary = {
  names: string[];
  keys: unknown[];
  /** Where the write lands, if not in the call's scope. */
  scope?: Reply;
};

/** What the client gives a call beside its arguments. */
export type Channel = {
  signal: AbortSignal;
  progress(done: number, total?: number, message?: string): void;
};

declare const passed: unique symbol;

/** An operation that has passed the guard. A backend runs nothing else, and only `guard.ts` makes one. */
export type Checked<T> = T & { readonly [passed]: true };
