import type { Reply } from "../../../../core/tool.ts";
import type { JobState, RepairAction } from "../kinds.ts";
import type { Repairing } from "../library.ts";
import type { Bytes } from "../stored-values.ts";
import type { RepairStep, Skip } from "./step.ts";

/** One repair takes at most this many jobs, and looks for them for at most this long. */
export const MAX_JOBS = 100_000;
export const SEARCH_MS = 15_000;

export type RepairRequest = {
  action: RepairAction;
  state?: JobState;
  errorContains?: string;
  ids?: Bytes[];
  group?: Bytes;
  staleSeconds?: number;
};

/** Its step is made just before it runs, from what Redis holds then. */
export type RepairTask = { id: Bytes; plan(repairing: Repairing): Promise<RepairStep | Skip> };

/** What a preview shows, and all that its token can then change. */
export type RepairSelection = {
  tasks: RepairTask[];
  /** How many may run in one script without holding Redis up. */
  batchSize: number;
  shown: Reply;
  /** More may match than were taken. */
  isPartial?: boolean;
};
