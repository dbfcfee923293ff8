import { findEnvironment } from "../config/load.ts";
import type { Environment } from "../config/resolve.ts";
import { invalid, refused } from "./failure.ts";

/** Where calls go. A switch makes a new one, so a running call keeps its own. */
export type Selection = {
  readonly environment: Environment;
  readonly database?: string;
  readonly productionUnlocked: boolean;
};

/** What belongs to one client. */
export type Session = {
  id: string;
  selection: Selection;
  /** The client made the selection itself. Until then it may believe in one that it made before a restart. */
  hasChosen: boolean;
  /** Set for the command line, where a token would end with the process. `yes` confirms ahead. */
  oneShot?: { yes: boolean };
};

export type SessionOptions = Partial<Selection> & Pick<Session, "oneShot">;

export function createSession(initial: Environment, options: SessionOptions = {}): Session {
  const { environment = initial, productionUnlocked = false, oneShot } = options;
  return {
    id: crypto.randomUUID().slice(0, 13),
    selection: { environment, productionUnlocked },
    hasChosen: oneShot !== undefined,
    oneShot,
  };
}

export function requireEnvironment(environments: Environment[], name: string): Environment {
  const environment = findEnvironment(environments, name);
  if (environment) return environment;
  throw invalid(`Unknown environment. Valid: ${environments.map((each) => each.name).join(", ")}.`);
}

/**
 * The selection for one call that names its environment. Read tools are allowed for good, so an argument alone must
 * not reach production.
 */
export function selectionFor(session: Session, environments: Environment[], name: string): Selection {
  const environment = requireEnvironment(environments, name);
  if (environment.name === session.selection.environment.name) return session.selection;
  if (!environment.settings.production) return { environment, productionUnlocked: false };
  throw refused(
    `The environment ${environment.name} is production, and has not been chosen.`,
    session.oneShot
      ? `Run the same command with --environment ${environment.name}.`
      : "If the user wants to work there, choose it with use_connection.",
  );
}
