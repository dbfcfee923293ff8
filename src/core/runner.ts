import type { Config } from "../config/load.ts";
import { parseArguments } from "./arguments.ts";
import { auditFields, type Trail } from "./audit.ts";
import { createBackends, type OpenedBackend, type Stores } from "./backends.ts";
import type { Channel, Dialect, Reply } from "./dialect.ts";
import { EFFECTS, type Effect, isPreviewable } from "./effect.ts";
import type { Engine } from "./engine.ts";
import { asFailure, type Failure, invalid } from "./failure.ts";
import { guardedRead } from "./guard.ts";
import type { Log } from "./log.ts";
import { engineTools, type OfferedTool } from "./offered-tools.ts";
import { shapeResult } from "./output.ts";
import { createSession, type Selection, type Session, type SessionOptions, selectionFor } from "./session.ts";
import { sessionTools } from "./session-tools.ts";
import { createState } from "./state/database.ts";
import { createHistory } from "./state/history.ts";
import { createJournal } from "./state/journal.ts";
import { createTokens } from "./tokens.ts";
import type { Call, Plan, Tool, ToolResult, WriteAction } from "./tool.ts";
import { resolveMasks } from "./values/mask-arguments.ts";
import { maskData, withMaskedAudit } from "./values/mask-data.ts";
import { createMaskTable } from "./values/mask-table.ts";
import { Masks } from "./values/masks.ts";
import { previewWrite, runWrite, type Write } from "./write.ts";

/** The one path of every call, whether it came from stdio, HTTP, the command line or the gateway. */
export type Runner = {
  instructions: string;
  tools: Tool[];
  openSession(options?: SessionOptions): Session;
  closeSession(session: Session): void;
  /** Throws only UnknownTool. Every other error is a result. */
  call(session: Session, name: string, given: unknown, channel: Channel): Promise<ToolResult>;
  close(): Promise<void>;
};

export class UnknownTool extends Error {}

/** Clients wait about two seconds after their signal before they kill a server. */
const CLOSING_MS = 1_500;

/** One call on its way through the runner. Each step fills in what it learns. */
type Request = {
  offered: OfferedTool;
  session: Session;
  channel: Channel;
  selection: Selection;
  sessionSelection: Selection;
  isTargetAssumed: boolean;
  effect: Effect;
  input: Reply;
  masks: Masks;
  scope: Reply;
  trail: Trail;
};

export function createRunner(config: Config, engines: Engine[], plainLog: Log): Runner {
  const maskTable = createMaskTable();
  const log = withMaskedAudit(plainLog, maskTable, config);
  const state = createState(config.settings, log);
  const storesOf = (target?: string): Stores => ({
    history: createHistory(state, target),
    journal: createJournal(state, config.settings, target, (client) => sessions.has(client)),
  });
  const ofNoTarget = storesOf("");
  const backends = createBackends(log, storesOf);
  const tokens = createTokens<Plan<Dialect>>();
  const sessions = new Map<string, Session>();
  const writing = new Set<Promise<unknown>>();
  const ofEngines = engineTools(config, engines);
  const all = [...ofEngines, ...sessionTools({ config, engines, ofEngines, sessions, open: backends.open })];
  const byName = new Map(all.map((offered) => [offered.tool.name, offered]));
  const isOffered = (name: string): boolean => byName.has(name);
  const namesEnvironment = config.environments.length > 1;

  const relaying = new Set(engines.filter(({ tools }) => tools.some(({ effect }) => EFFECTS[effect].isRelayed)));

  /** What other servers say passes as it is. */
  function masksFor({ engine }: OfferedTool, { environment }: Selection): Masks {
    return new Masks(maskTable, environment.name, engine && relaying.has(engine) ? "off" : environment.settings.mask);
  }

  function find(session: Session, name: string): OfferedTool {
    const offered = byName.get(name);
    if (offered) return offered;
    const isHidden = engines.some((engine) => engine.tools.some((tool) => tool.name === name));
    if (!isHidden) throw new UnknownTool(`Unknown tool: ${name.slice(0, 100)}`);
    log.audit({ audit: "refusal", outcome: "refused", tool: name, client: session.id, keys: [] });
    throw new UnknownTool(`The tool ${name} is not available: this server is read-only.`);
  }

  /** Checks the arguments, and finds the environment that they name. */
  function parse(request: Request, given: unknown): void {
    const { tool, takesEnvironment } = request.offered;
    request.input = parseArguments(tool, given);
    if (!takesEnvironment) return;
    const { environment, ...input } = request.input;
    request.input = input;
    if (typeof environment !== "string") return;
    request.selection = selectionFor(request.session, config.environments, environment);
    request.isTargetAssumed = false;
  }

  /** Checks the arguments, and resolves the masks in them. */
  function prepare(request: Request, given: unknown): void {
    const { offered, selection } = request;
    parse(request, given);
    if (request.selection !== selection) request.masks = masksFor(offered, request.selection);
    if (!offered.engine || relaying.has(offered.engine)) return;
    request.input = resolveMasks(request.input, request.masks, offered.engine.maskRules);
  }

  /** The tool's guarded view of its backend. */
  function callOf(request: Request, opened: OpenedBackend | undefined): Call<Dialect> {
    const backend = opened?.backend;
    const { journal, history } = opened ?? ofNoTarget;
    const { session, channel, selection, input } = request;
    const scope = backend?.scope(input, selection.database) ?? {};
    request.scope = scope;
    return {
      signal: channel.signal,
      progress: channel.progress,
      scope,
      environment: selection.environment.name,
      settings: selection.environment.settings,
      settingsFile: config.source,
      client: session.id,
      journal,
      history,
      masks: request.masks,
      redact: log.redact,
      isOffered,
      read(op) {
        if (!backend) throw new Error("A tool with no engine has nothing to read.");
        return guardedRead(backend, op, scope, channel);
      },
      preview: (name, given) => preview(request, name, given),
      callTool: (name, given) => call(session, name, given, channel),
    };
  }

  async function writeOf(request: Request, action: WriteAction<Dialect>): Promise<Write> {
    const { tool, engine } = request.offered;
    if (!engine) throw new Error("A tool with no engine has nothing to write to.");
    const opened = await backends.open(engine, request.selection.environment);
    return { ...request, ...opened, engine, tool, action, call: callOf(request, opened), tokens };
  }

  async function run(request: Request, asWrite: (write: Write) => Promise<Reply>): Promise<Reply> {
    const { offered, input, selection } = request;
    const action = offered.tool.actionFor(input, selection.environment.settings);
    request.effect = action.effect;
    if ("plan" in action) return asWrite(await writeOf(request, action));
    const opened = offered.engine && (await backends.open(offered.engine, selection.environment));
    return action.run(input, callOf(request, opened));
  }

  async function preview(outer: Request, name: string, given: unknown): Promise<Reply> {
    const offered = byName.get(name);
    if (!offered || !isPreviewable(offered.tool)) {
      const valid = all.filter(({ tool }) => isPreviewable(tool)).map(({ tool }) => tool.name);
      throw invalid(`Only a write tool can be previewed: ${valid.join(", ")}.`);
    }
    const request = { ...outer, offered, trail: {} };
    prepare(request, given);
    outer.selection = request.selection;
    outer.masks = request.masks;
    const shown = await run(request, previewWrite);
    return {
      ...request.scope,
      ...(EFFECTS[request.effect].writes ? shown : { preview: { changes: "nothing", ...shown } }),
    };
  }

  function audit(request: Request, reply?: Reply, failure?: Failure): void {
    const { offered, session, selection, effect, input, scope, trail } = request;
    const isAudited = !EFFECTS[effect].isSafeToAllow && failure?.code !== "invalid_arguments";
    if (!isAudited && failure?.code !== "refused") return;
    const named = (offered.engine?.namingArguments ?? []).flatMap((name) => input[name] ?? []);
    const fields = auditFields(named, trail, reply, failure);
    log.audit({
      ...fields,
      keys: maskData(request.masks, fields.keys),
      ...(effect === "approve" && { audit: failure ? "refusal" : "approval", arguments: input }),
      tool: offered.tool.name,
      environment: selection.environment.name,
      ...scope,
      ...trail.summary?.scope,
      client: session.id,
    });
  }

  async function answer(request: Request, given: unknown): Promise<ToolResult> {
    const { offered, session } = request;
    let reply: Reply | undefined;
    let failure: Failure | undefined;
    try {
      prepare(request, given);
      reply = await run(request, runWrite);
    } catch (error) {
      failure = asFailure(error);
      if (failure !== error) log.error(`${offered.tool.name}: ${error instanceof Error ? error.stack : error}`);
    }
    // The result of a switch names the environment that it leads to.
    if (request.effect === "approve" && !offered.takesEnvironment) request.selection = session.selection;
    audit(request, reply, failure);
    const { effect, scope, selection, masks } = request;
    const decodeHint = offered.engine?.maskRules?.decodeHint;
    const { environment } = selection;
    return shapeResult(
      { tool: offered.tool.name, effect, scope, environment, namesEnvironment, masks, decodeHint, reply, failure },
      log.redact,
    );
  }

  async function call(session: Session, name: string, given: unknown, channel: Channel): Promise<ToolResult> {
    const offered = find(session, name);
    const { effect } = offered.tool;
    const { selection, hasChosen } = session;
    const isTargetAssumed = namesEnvironment && !hasChosen;
    const request = {
      offered,
      session,
      channel,
      selection,
      sessionSelection: selection,
      isTargetAssumed,
      effect,
      input: {},
      masks: masksFor(offered, selection),
      scope: {},
      trail: {},
    };
    const result = answer(request, given);
    if (!EFFECTS[effect].writes) return result;
    writing.add(result);
    return result.finally(() => writing.delete(result));
  }

  return {
    instructions: [
      ...engines.map((engine) => engine.instructions),
      ...(namesEnvironment ? ["There are several environments. Pass environment to say where a call runs."] : []),
    ].join("\n\n"),
    tools: all.map(({ tool }) => tool),
    openSession(options) {
      const session = createSession(config.initial, options);
      sessions.set(session.id, session);
      return session;
    },
    closeSession({ id }) {
      sessions.delete(id);
      tokens.forget(id);
    },
    call,
    async close() {
      // A write that was sent gets its audit line: from its reply if that comes in time, or else as unknown.
      const writesEnded = (): Promise<unknown> => Promise.race([Promise.allSettled(writing), Bun.sleep(CLOSING_MS)]);
      await writesEnded();
      await backends.close();
      await writesEnded();
      await state.close();
    },
  };
}
