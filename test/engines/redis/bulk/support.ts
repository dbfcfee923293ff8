import { expect } from "bun:test";
import { groupsOf } from "../../../../src/engines/redis/batches.ts";
import { range } from "../../../support/paging.ts";

export const WITH_DEBUG = { config: ["enable-debug-command local"] };

/** Follows a job that outlasted its call. */
export async function toEnd(call, started) {
  let job = started;
  while (job.state === "running") job = await call("redis_job", { job_id: job.job_id });
  return job;
}

/** Previews a bulk job, and gives the function that approves it. */
export async function previewJob(call, args) {
  const asked = await call("redis_bulk", args);
  expect(asked).toMatchObject({ code: "confirmation_required", confirmation_token: expect.any(String) });
  const approve = (options) => call("redis_bulk", { ...args, confirmation_token: asked.confirmation_token }, options);
  return { preview: asked.preview, approve };
}

export async function runJob(call, args) {
  const { preview, approve } = await previewJob(call, args);
  return { ...(await toEnd(call, await approve())), preview };
}

export async function undoJob(call, { undo_id }, more = {}) {
  return toEnd(call, await call("redis_undo", { undo_id, ...more }));
}

/** Stores `prefix0` and so on, each holding its own name. */
export async function fillKeys(client, prefix, count) {
  const keys = range(count, (at) => `${prefix}${at}`);
  for (const some of groupsOf(keys, 5_000)) await client.mset(some.flatMap((key) => [key, key]));
  return keys;
}

/** The same for a cluster, whose nodes each take the keys that are theirs. */
export async function fillCluster(cluster, prefix, count) {
  const keys = range(count, (at) => `${prefix}${at}`);
  for (const { client } of cluster.primaries) await client.pipeline(keys.map((key) => ["set", key, key])).exec();
  return keys;
}

/** Values and expiry times of all keys, by Redis's own digest and a script. */
export async function digestOf(client) {
  const expiries = `local sum = 0
    for _, key in ipairs(redis.call('KEYS', '*')) do sum = (sum + redis.call('PEXPIRETIME', key)) % 1e15 end
    return string.format('%.0f', sum)`;
  return [await client.call("DEBUG", "DIGEST"), await client.eval(expiries, 0)];
}
