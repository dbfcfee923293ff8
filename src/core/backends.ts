import type { Environment } from "../config/resolve.ts";
import type { Backend, Engine } from "./engine.ts";
import { Failure } from "./failure.ts";
import type { Jobs } from "./jobs/jobs.ts";
import type { Log } from "./log.ts";
import type { History } from "./state/history.ts";
import type { JobStore } from "./state/job-store.ts";
import type { Journal } from "./state/journal.ts";
import type { Dialect } from "./tool.ts";

/** What is kept on disk for one target. */
export type Stores = { target: string; history: History; journal: Journal; jobStore: JobStore; jobs: Jobs };
export type OpenedBackend = Stores & { backend: Backend<Dialect> };

export type Backends = {
  open(engine: Engine, environment: Environment): Promise<OpenedBackend>;
  close(): Promise<void>;
};

/** One backend for each engine and environment, opened at its first call and shared by all clients. */
export function createBackends(log: Log, storesOf: (target: string, fence: string[]) => Stores): Backends {
  const opened = new Map<string, Promise<OpenedBackend>>();
  return {
    open(engine, environment) {
      const name = `${engine.name} ${environment.name}`;
      let backend = opened.get(name);
      if (!backend) {
        const fault = environment.faults.general ?? environment.faults[engine.name];
        if (fault) throw new Failure("unavailable", fault, "The operator must correct the settings and restart.");
        backend = Promise.try(() => engine.open(environment, log)).then((own) => ({
          backend: own,
          ...storesOf(own.target ?? engine.name, own.fence ?? []),
        }));
        opened.set(name, backend);
        backend.catch(() => opened.delete(name));
      }
      return backend;
    },
    async close() {
      const closing = [...opened.values()].map(async (opening) => {
        const { backend, history } = await opening;
        await Promise.allSettled([backend.close(), backend.remember?.(history)]);
      });
      await Promise.allSettled(closing);
    },
  };
}
