import { parseArguments } from "./arguments.ts";
import type { OpenedBackend } from "./backends.ts";
import type { Channel, Dialect, Reply, WriteSummary } from "./dialect.ts";
import type { Effect } from "./effect.ts";
import type { Engine } from "./engine.ts";
import type { OfferedTool } from "./offered-tools.ts";
import type { Services } from "./services.ts";
import { type Selection, type Session, selectionFor } from "./session.ts";
import type { Call, WriteAction } from "./tool.ts";
import { resolveMasks } from "./values/mask-arguments.ts";
import { Masks } from "./values/masks.ts";

/** What a write has done so far, for its audit line. */
type AuditTrail = { summary?: WriteSummary; confirmed?: boolean; foundNothing?: boolean };

/** One call on its way through the runner. Each step fills in what it learns. */
export type ToolRequest = {
  services: Services;
  offered: OfferedTool;
  session: Session;
  channel: Channel;
  /** Where this call runs. */
  selection: Selection;
  /** The session's own selection when the call began. A token and an unlock end with it. */
  sessionSelection: Selection;
  /** Neither the call nor the session has said which of several environments is meant. */
  isTargetAssumed: boolean;
  effect: Effect;
  input: Reply;
  masks: Masks;
  scope: Reply;
  trail: AuditTrail;
};

/** One engine in one environment, as one client may use it. */
export type OpenedEngine = OpenedBackend & { selection: Selection; call: Call<Dialect> };

/** A call of a write tool, with all that the write flow and a job need. */
export type WriteRequest = ToolRequest &
  OpenedEngine & {
    engine: Engine;
    action: WriteAction<Dialect>;
    /** Opens the same engine for another request, as a job does that outlasts its call. */
    open(request: ToolRequest): Promise<OpenedEngine>;
  };

function masksFor({ maskTable }: Services, { isRelaying }: OfferedTool, { environment }: Selection): Masks {
  return new Masks(maskTable, environment.name, isRelaying ? "off" : environment.settings.mask);
}

export function createRequest(
  services: Services,
  offered: OfferedTool,
  session: Session,
  channel: Channel,
): ToolRequest {
  const { selection } = session;
  return {
    services,
    offered,
    session,
    channel,
    selection,
    sessionSelection: selection,
    isTargetAssumed: services.config.environments.length > 1 && !session.hasChosen,
    effect: offered.tool.effect,
    input: {},
    masks: masksFor(services, offered, selection),
    scope: {},
    trail: {},
  };
}

function moveTo(request: ToolRequest, environment: string): void {
  const { services, session, offered } = request;
  if (environment !== request.selection.environment.name) {
    request.selection = selectionFor(session, services.config.environments, environment);
  }
  request.masks = masksFor(services, offered, request.selection);
  request.isTargetAssumed = false;
}

/** The same client's request in another environment, where `input` gives its scope. */
export function requestIn(request: ToolRequest, environment: string, input: Reply): ToolRequest {
  const moved = { ...request, input };
  moveTo(moved, environment);
  return moved;
}

/** Checks the arguments, finds the environment that they name, and resolves the masks in them. */
export function readArguments(request: ToolRequest, given: unknown): void {
  const { tool, engine, takesEnvironment, isRelaying } = request.offered;
  request.input = parseArguments(tool.input, given);
  if (takesEnvironment) {
    const { environment, ...input } = request.input;
    request.input = input;
    if (typeof environment === "string") moveTo(request, environment);
  }
  if (engine && !isRelaying) request.input = resolveMasks(request.input, request.masks, engine.maskRules);
}
