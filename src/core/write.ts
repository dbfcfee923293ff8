import type { Trail } from "./audit.ts";
import type { Dialect, Reply } from "./dialect.ts";
import type { Backend, Engine } from "./engine.ts";
import { asFailure, Failure } from "./failure.ts";
import { lockRefusal, passWrite, requireWritable, unlockHint, writeAccess } from "./guard.ts";
import type { Selection, Session } from "./session.ts";
import type { Journal } from "./state/journal.ts";
import type { Binding, Tokens } from "./tokens.ts";
import { type Call, type Plan, type Tool, tokenNameOf, type WriteAction } from "./tool.ts";

/** One call of a write tool, from its plan to its undo record. Every engine's writes take this path. */
export type Write = {
  engine: Engine;
  backend: Backend<Dialect>;
  journal: Journal;
  session: Session;
  selection: Selection;
  /** The session's own when the call began. A token ends with it. */
  sessionSelection: Selection;
  /** Neither the call nor the session has said which of several environments is meant. */
  isTargetAssumed: boolean;
  tool: Tool;
  action: WriteAction<Dialect>;
  input: Reply;
  call: Call<Dialect>;
  tokens: Tokens<Plan<Dialect>>;
  trail: Trail;
};

function bindingOf({ tool, input, call, session, sessionSelection }: Write): Binding {
  const tokenName = tokenNameOf(tool.input.entries);
  const named = Object.entries({ ...input, ...call.scope }).filter(([name]) => name !== tokenName);
  const spelt = JSON.stringify([tool.name, named.sort(([a], [b]) => (a < b ? -1 : 1))]);
  return {
    client: session.id,
    call: Bun.SHA256.hash(spelt, "base64"),
    bytes: spelt.length,
    selection: sessionSelection,
    environment: call.environment,
  };
}

async function check(write: Write, plan: Plan<Dialect>): Promise<Dialect["checkedWrite"]> {
  write.trail.summary = await write.backend.checkWrite(plan.op, write.call.scope);
  return write.trail.summary;
}

function reasonToConfirm({ engine, action, call, isTargetAssumed }: Write, plan: Plan<Dialect>): string | undefined {
  // A token would prove nothing about a write that nobody can preview.
  if (action.effect === "relay-write") return undefined;
  const reason =
    plan.confirm ??
    (call.settings.production ? "This is a production environment." : undefined) ??
    (call.settings["confirm-all-writes"] ? "The setting confirm-all-writes is on." : undefined) ??
    (engine.undoes ? undefined : "This write cannot be undone.");
  if (!isTargetAssumed) return reason;
  const assumed =
    `No environment was chosen since this server started, so this write would go to ${call.environment}. ` +
    "Pass environment, or call use_connection, to choose.";
  return reason ? `${reason} ${assumed}` : assumed;
}

async function pin(plan: Plan<Dialect>, noUndo?: string): Promise<{ shown: Reply; pinned: Plan<Dialect> }> {
  const { shown, op = plan.op } = (await plan.preview?.(noUndo)) ?? { shown: {} };
  return { shown, pinned: { ...plan, op } };
}

async function offer(write: Write, plan: Plan<Dialect>, noUndo?: string): Promise<Reply> {
  const { shown, pinned } = await pin(plan, noUndo);
  const { session, selection, tool, call, tokens } = write;
  if (writeAccess(selection) === "locked") {
    return { preview: shown, hint: `There is no token while production is locked. ${unlockHint(session)}` };
  }
  if (session.oneShot) return { preview: shown };
  const ttl = call.settings["confirmation-ttl-seconds"];
  const token = tokens.issue(bindingOf(write), pinned, ttl);
  return { [tokenNameOf(tool.input.entries)]: token, expires_in_seconds: ttl, preview: shown };
}

async function askToConfirm(write: Write, plan: Plan<Dialect>, reason: string, noUndo?: string): Promise<Reply> {
  const { oneShot } = write.session;
  if (oneShot?.yes) return commitConfirmed(write, (await pin(plan, noUndo)).pinned);
  const hint = oneShot
    ? "Run the same command with --yes."
    : `Show the user the preview. If they agree, repeat this call with ${tokenNameOf(write.tool.input.entries)}.`;
  throw new Failure("confirmation_required", `${reason} Nothing changed.`, hint, await offer(write, plan, noUndo));
}

/** Something may have changed, so the way back goes out with the error. */
function withFields({ code, message, hint, fields }: Failure, more: Reply): Failure {
  return new Failure(code, message, hint, { ...fields, ...more });
}

async function commit(write: Write, plan: Plan<Dialect>, checked: Dialect["checkedWrite"]): Promise<Reply> {
  const { signal, progress, scope, environment, client } = write.call;
  const { journal } = write;
  const passed = passWrite(checked, write.selection, write.session);
  if (signal.aborted) throw new Failure("timeout", "The call was cancelled. Nothing changed.");
  const recorder = journal.recorder({ client, environment, tool: write.tool.name, scope });
  const terms = { signal, progress, confirmed: write.trail.confirmed === true, recorder, journal };
  const result = await write.backend.write(passed, terms).catch(asFailure);
  const undoId = await recorder.end();
  if (result instanceof Failure) throw withFields(result, { undo_id: undoId });
  if ("unconfirmed" in result) return askToConfirm(write, plan, result.unconfirmed, result.unconfirmed);

  const { noUndo, failure } = result;
  const wayBack = { undo_id: undoId, no_undo: noUndo };
  try {
    if (failure) throw failure;
    return { ...(await plan.result(result.answer)), ...wayBack };
  } catch (error) {
    throw error instanceof Failure ? withFields(error, wayBack) : error;
  }
}

/** The data may have moved since the preview, so the guard looks again. */
async function commitConfirmed(write: Write, plan: Plan<Dialect>): Promise<Reply> {
  const checked = await check(write, plan);
  write.trail.confirmed = true;
  return commit(write, plan, checked);
}

export async function runWrite(write: Write): Promise<Reply> {
  const { tool, input, tokens } = write;
  const token = input[tokenNameOf(tool.input.entries)];
  if (typeof token === "string") return commitConfirmed(write, tokens.redeem(token, bindingOf(write)));
  requireWritable(write.selection, write.session);
  const plan = await write.action.plan(input, write.call);
  if ("reply" in plan) {
    write.trail.foundNothing = true;
    return plan.reply;
  }
  const checked = await check(write, plan);
  const reason = reasonToConfirm(write, plan);
  return reason ? askToConfirm(write, plan, reason) : commit(write, plan, checked);
}

/** A locked production environment can be previewed, so that the user sees the change before they unlock it. */
export async function previewWrite(write: Write): Promise<Reply> {
  if (writeAccess(write.selection) === "read-only") throw lockRefusal(write.selection, write.session);
  const plan = await write.action.plan(write.input, write.call);
  if ("reply" in plan) return { preview: { changes: "nothing", ...plan.reply } };
  await check(write, plan);
  return offer(write, plan);
}
