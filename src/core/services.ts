import type { Config } from "../config/load.ts";
import { type Backends, createBackends, type Stores } from "./backends.ts";
import type { Dialect } from "./dialect.ts";
import type { Engine } from "./engine.ts";
import { createJobs, type OwnJob } from "./jobs/jobs.ts";
import type { Log } from "./log.ts";
import { engineTools, type OfferedTool } from "./offered-tools.ts";
import type { Session } from "./session.ts";
import { sessionTools } from "./session-tools.ts";
import { createState, type State } from "./state/database.ts";
import { createHistory } from "./state/history.ts";
import { createJobStore } from "./state/job-store.ts";
import { createJournal } from "./state/journal.ts";
import { createTokens, type Tokens } from "./tokens.ts";
import type { JobPlan, Plan } from "./tool.ts";
import { withMaskedAudit } from "./values/mask-data.ts";
import { createMaskTable, type MaskTable } from "./values/mask-table.ts";

/** What all calls of a process share. Only the core sees it. */
export type Services = {
  config: Config;
  log: Log;
  tools: Map<string, OfferedTool>;
  sessions: Map<string, Session>;
  backends: Backends;
  state: State;
  /** For the tools that have no engine. */
  noStores: Stores;
  tokens: Tokens<Plan<Dialect> | JobPlan<Dialect>>;
  ownJobs: Map<string, OwnJob>;
  maskTable: MaskTable;
};

export function createServices(config: Config, engines: Engine[], plainLog: Log): Services {
  const { settings } = config;
  const maskTable = createMaskTable();
  const log = withMaskedAudit(plainLog, maskTable, config);
  const state = createState(settings, log);
  const sessions = new Map<string, Session>();
  const ownJobs = new Map<string, OwnJob>();

  function storesOf(target: string, fence: string[]): Stores {
    const journal = createJournal(state, settings, target, (client) => sessions.has(client));
    const jobStore = createJobStore(state, settings, target);
    const jobs = createJobs(jobStore, journal, ownJobs, { target, fence });
    return { target, journal, jobStore, jobs, history: createHistory(state, target) };
  }

  const backends = createBackends(log, storesOf);
  const ofEngines = engineTools(config, engines);
  const all = [...ofEngines, ...sessionTools({ config, engines, ofEngines, sessions, open: backends.open })];
  const tools = new Map(all.map((offered) => [offered.tool.name, offered]));
  const noStores = storesOf("", []);
  return { config, log, tools, sessions, backends, state, noStores, tokens: createTokens(), ownJobs, maskTable };
}
