import type { QueueKind } from "../kinds.ts";
import type { Library } from "../library.ts";
import { asynq } from "./asynq/index.ts";
import { bull } from "./bull/index.ts";
import { bullmq } from "./bullmq/index.ts";
import { celery } from "./celery.ts";
import { dramatiq } from "./dramatiq.ts";
import { laravel } from "./laravel.ts";
import { rq } from "./rq/index.ts";
import { sidekiq } from "./sidekiq/index.ts";

export const LIBRARIES: Library[] = [bullmq, bull, sidekiq, celery, rq, asynq, laravel, dramatiq];

/** Undefined for a stream or a plain list. */
export function libraryOf(kind: QueueKind): Library | undefined {
  return LIBRARIES.find((library) => library.kind === kind);
}
