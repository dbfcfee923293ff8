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

export type Kind = (typeof KINDS)[number];
