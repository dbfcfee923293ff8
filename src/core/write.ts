import type { Backend, Engine } from "./engine.ts";
import { Failure } from "./failure.ts";
import { inspectWrites, requireWritable } from "./guard.ts";
import { type Connection, undoRoomOf } from "./session.ts";
import type { Binding } from "./tokens.ts";
import {
  type Call,
  type Dialect,
  type NothingToWrite,
  type Plan,
  type Reply,
  tokenNameOf,
  type WriteTool,
} from "./tool.ts";

/** One call of a write tool, from its plan to its undo record. Every engine's writes take this path. */
export type Write = {
  engine: Engine;
  backend: Backend<Dialect>;
  connection: Connection;
  tool: WriteTool;
  input: Reply;
  call: Call<Dialect>;
  /** Filled in along the way, for the audit line. */
  trail: Trail;
};
export type Trail = { names?: string[]; keys?: unknown[]; confirmed?: boolean; onlyRead?: boolean };

function bindingOf({ tool, input, call, connection }: Write): Binding {
  const named = Object.entries({ ...input, ...call.scope }).filter(([name]) => name !== tokenNameOf(tool));
  const spelt = JSON.stringify([tool.name, named.sort(([a], [b]) => (a < b ? -1 : 1))]);
  return { call: Bun.SHA256.hash(spelt, "base64"), connection, environment: connection.environment.name };
}

async function guard(write: Write, plan: Plan<Dialect>): Promise<void> {
  Object.assign(write.trail, await inspectWrites(write.backend, plan.ops, write.call.scope));
  requireWritable(write.connection, write.call.session);
}

async function makePlan(write: Write): Promise<Plan<Dialect> | NothingToWrite> {
  if (!write.tool.alsoReads) requireWritable(write.connection, write.call.session);
  const plan = await write.tool.plan(write.input as never, write.call);
  if ("ops" in plan) await guard(write, plan);
  return plan;
}

function reasonToConfirm({ engine, call }: Write, plan: Plan<Dialect>): string | undefined {
  if (plan.opaque) return undefined;
  if (plan.confirm) return plan.confirm;
  if (call.settings.production) return "This is a production environment.";
  if (call.settings["confirm-all-writes"]) return "The setting confirm-all-writes is on.";
  return engine.undoes ? undefined : "This write cannot be undone.";
}

async function pin(plan: Plan<Dialect>, noUndo?: string): Promise<{ shown: Reply; pinned: Plan<Dialect> }> {
  const { shown, ops = plan.ops } = await plan.preview(noUndo);
  return { shown, pinned: { ...plan, ops } };
}

async function offer(write: Write, plan: Plan<Dialect>, noUndo?: string): Promise<Reply> {
  const { shown, pinned } = await pin(plan, noUndo);
  const { session, settings } = write.call;
  if (session.oneShot) return { preview: shown };
  const ttl = settings["confirmation-ttl-seconds"];
  const token = session.tokens.issue(bindingOf(write), pinned, ttl);
  return { [tokenNameOf(write.tool) || "confirmation_token"]: token, expires_in_seconds: ttl, preview: shown };
}

async function askToConfirm(write: Write, plan: Plan<Dialect>, reason: string, noUndo?: string): Promise<Reply> {
  const { oneShot } = write.call.session;
  if (oneShot?.yes) return commit(write, (await pin(plan, noUndo)).pinned, true);
  const hint = oneShot
    ? "Run the same command with --yes."
    : `Show the user the preview. If they agree, repeat this call with ${tokenNameOf(write.tool)}.`;
  throw new Failure("confirmation_required", `${reason} Nothing changed.`, hint, await offer(write, plan, noUndo));
}

async function commit(write: Write, plan: Plan<Dialect>, confirmed: boolean): Promise<Reply> {
  const { signal, progress, scope, session, environment } = write.call;
  if (confirmed) await guard(write, plan);
  if (signal.aborted) throw new Failure("timeout", "The call was cancelled. Nothing changed.");
  write.trail.confirmed = confirmed;
  const undoRoom = undoRoomOf(session, plan.run);
  const outcome = await write.backend.write(plan.ops, scope, { signal, progress, confirmed, undoRoom });
  if ("unconfirmed" in outcome) return askToConfirm(write, plan, outcome.unconfirmed, outcome.unconfirmed);

  const { undo, noUndo, failure } = outcome;
  const owner = { client: session.id, environment, tool: write.tool.name, scope, run: plan.run };
  const wayBack = undo ? { undo_id: session.journal.add({ ...undo, ...owner }) } : noUndo ? { no_undo: noUndo } : {};
  try {
    if (failure) throw failure;
    return { ...(await plan.result(outcome.answers)), ...wayBack };
  } catch (error) {
    // Something may have changed, so the way back goes out with the error.
    if (!(error instanceof Failure)) throw error;
    throw new Failure(error.code, error.message, error.hint, { ...error.fields, ...wayBack });
  }
}

export async function runWrite(write: Write): Promise<Reply> {
  const token = write.input[tokenNameOf(write.tool) || ""];
  if (typeof token === "string") return commit(write, write.call.session.tokens.redeem(token, bindingOf(write)), true);
  const plan = await makePlan(write);
  if ("reply" in plan) {
    write.trail.onlyRead = true;
    return plan.reply;
  }
  const reason = reasonToConfirm(write, plan);
  return reason ? askToConfirm(write, plan, reason) : commit(write, plan, false);
}

export async function previewWrite(write: Write): Promise<Reply> {
  const plan = await makePlan(write);
  return "reply" in plan ? { preview: { changes: "nothing", ...plan.reply } } : offer(write, plan);
}
