import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { flag, handle } from "../../../core/schema.ts";
import { tool } from "../dialect.ts";
import { jobHint } from "../job-hint.ts";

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
