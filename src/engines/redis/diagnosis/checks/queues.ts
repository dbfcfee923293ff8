import type { RedisCall } from "../../dialect.ts";
import { findQueueFaults } from "../../queues/inspect.ts";
import type { CheckResult, Server } from "../server.ts";

const QUEUE_SEARCH_MS = 3_000;

export function checkQueues(call: RedisCall, primaries: Server[]): Promise<CheckResult> {
  return findQueueFaults(call, primaries, QUEUE_SEARCH_MS);
}
