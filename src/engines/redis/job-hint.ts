import type { JobRecord } from "../../core/state/job-store.ts";

/** The next call for a job that has not finished. */
export function jobHint({ id, tool: name, state, details }: JobRecord): string | undefined {
  if (state === "running")
    return `It goes on in the background. redis_job with job_id ${id} waits for it, or stops it.`;
  if (state === "finished") return undefined;
  return details ? `${name} with job_id ${id} previews the rest and resumes.` : `Call ${name} again for the rest.`;
}
