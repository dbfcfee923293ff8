/** Apart from the objects that read them, so that listing the tools loads none of those. */
export const KINDS = [
  "bullmq",
  "bull",
  "sidekiq",
  "celery",
  "rq",
  "asynq",
  "laravel",
  "dramatiq",
  "stream",
  "list",
] as const;

export type QueueKind = (typeof KINDS)[number];

export const ACTIONS = ["retry", "remove", "pause", "resume"] as const;
export type RepairAction = (typeof ACTIONS)[number];

/** The states whose jobs a repair can take, as `counts` names them. */
export const STATES = ["failed", "retry", "delayed", "waiting", "completed"] as const;
export type JobState = (typeof STATES)[number];
