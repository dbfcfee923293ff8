// A retry of many failed BullMQ jobs, its undo and their removal, beside BullMQ's own retryJobs.
import { Queue } from "bullmq";
import { bullOptions, fill } from "../../engines/redis/diagnosis/support.ts";
import { repair, undo } from "../../engines/redis/queues/support.ts";
import { connect } from "../../support/product.ts";
import { startRedis } from "../../support/redis.ts";
import { printTable, timed } from "../harness.ts";

const JOBS = Number(process.env.BENCH_JOBS ?? 50_000);

export async function run(binary) {
  const redis = await startRedis({ config: ["slowlog-log-slower-than 500", "slowlog-max-len 100000"] });
  const { client } = redis;
  const server = await connect(redis.flags, { command: [binary] });
  const queue = new Queue("mail", bullOptions(redis.port));
  await queue.waitUntilReady();
  const job = `'name', 'send', 'data', string.rep('x', 300), 'opts', '{}', 'timestamp', i, 'processedOn', i, 'finishedOn', i`;
  const fail = () =>
    fill(
      client,
      JOBS,
      `r('HSET', 'bull:mail:' .. i, ${job}, 'failedReason', 'Timeout for ' .. i) r('ZADD', 'bull:mail:failed', i, i)`,
    );
  const rows = [];
  async function measure(name, work) {
    await client.slowlog("RESET");
    let result;
    const milliseconds = await timed(async () => {
      result = await work();
      while (result?.state === "running") result = await server.call("redis_job", { job_id: result.job_id });
    });
    const longest = Math.max(0, ...(await client.slowlog("GET", 100_000)).map(([, , microseconds]) => microseconds));
    rows.push({
      Step: name,
      Seconds: milliseconds / 1000,
      "Longest command, ms": longest / 1000,
      "Failed after": await queue.getFailedCount(),
    });
    return result;
  }

  await fail();
  await measure("Inspect", () => server.call("redis_inspect_queue", { key: "mail" }));
  const retried = await measure("Preview and retry", () => repair(server.call, { key: "mail", action: "retry" }));
  await measure("Undo", () => undo(server.call, retried));
  await measure("Preview and remove", () => repair(server.call, { key: "mail", action: "remove" }));
  await fail();
  await measure("BullMQ's retryJobs, with no undo", () => queue.retryJobs());
  printTable(`${JOBS.toLocaleString("en-US")} failed BullMQ jobs`, rows);
  await Promise.all([queue.close(), server.close()]);
  await redis.stop();
}
