import type { RedisCall } from "../../dialect.ts";
import { discoverQueues } from "../../queues/discover.ts";
import { DEFAULT_STALE_SECONDS, inspectAll } from "../../queues/inspect.ts";
import type { CheckResult, Server } from "../server.ts";

const QUEUE_SEARCH_MS = 3_000;

export async function checkQueues(call: RedisCall, primaries: Server[]): Promise<CheckResult> {
  const { queues, isComplete } = await discoverQueues(call, QUEUE_SEARCH_MS);
  const reports = await inspectAll(queues, { call, primaries, staleSeconds: DEFAULT_STALE_SECONDS, isBrief: true });
  const reason = "There may be more queues than were found. Name one to redis_inspect_queue.";
  const notChecked = reports.flatMap((report) => report.notChecked);
  return {
    findings: reports.flatMap((report) => report.findings),
    notChecked: isComplete ? notChecked : [...notChecked, { check: "queues", reason }],
  };
}
