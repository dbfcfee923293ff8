import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { flag, handle } from "../../../core/schema.ts";
import type { JobRecord } from "../../../core/state/job-store.ts";
import { tool } from "../dialect.ts";

/** The next call for a job that has not finished. */
export function jobHint({ id, tool: name, state, details }: JobRecord): string | undefined {
  if (state === "running")
    return `It goes on in the background. redis_job with job_id ${id} waits for it, or stops it.`;
  if (state === "finished") return undefined;
  return details ? `${name} with job_id ${id} previews the rest and resumes.` : `Call ${name} again for the rest.`;
}

/** It counts as a read, so that following a job needs no second approval. Stopping one changes no key. */
export const job = tool({
  name: "redis_job",
  description: "List background jobs. With job_id, wait up to 20 s for that one and show it, or stop it.",
  input: { job_id: handle(), stop: v.optional(flag()) },
  effect: "read",
  async run({ job_id: id, stop }, call) {
    if (!id && stop) throw invalid("stop needs a job_id.", "Call without arguments to list the jobs.");
    if (!id) return { jobs: await call.jobs.list() };
    const shown = await (stop ? call.jobs.stop(id, call) : call.jobs.follow(id, call));
    return { ...shown, hint: jobHint(await call.jobs.find(id)) };
  },
});
