// redis_find over a million small hashes, beside the script that an engineer would write. FIND_KEYS sets the size.
import { fill } from "../../engines/redis/diagnosis/support.ts";
import { PLANS, USERS } from "../../engines/redis/find/support.ts";
import { pythonWith } from "../../support/install.ts";
import { startProcess } from "../../support/process.ts";
import { startRedis } from "../../support/redis.ts";
import { SERVERS } from "../../support/servers.ts";
import { median, printTable, timed } from "../harness.ts";
import { ours } from "../peers.ts";

const KEYS = Number(process.env.FIND_KEYS ?? 1_000_000);
const ROUNDS = 3;
/** It asks for only the field that it needs, and does not size keys first or notice one that the scan repeats. */
const SCRIPT = `
import collections, json, sys, redis
client, counts, cursor = redis.Redis(port=int(sys.argv[1])), collections.Counter(), 0
while True:
    cursor, keys = client.scan(cursor, match="user:*", count=1000)
    pipeline = client.pipeline(transaction=False)
    for key in keys:
        pipeline.hget(key, "plan")
    counts.update(pipeline.execute())
    if cursor == 0:
        break
print(json.dumps([{"value": plan.decode(), "count": count} for plan, count in counts.most_common()]))
`;

export async function run(binary) {
  const config = ["slowlog-log-slower-than 2000", "slowlog-max-len 100000"];
  const redis = await startRedis({ program: SERVERS["Redis 8.8"](), config });
  const { client, port } = redis;
  await fill(client, KEYS, USERS);

  const script = (packages) => {
    const python = pythonWith("redis", packages);
    return async () => ({
      groups: await startProcess([python, "-c", SCRIPT, String(port)], { stdout: "pipe" }).stdout.json(),
    });
  };
  const ways = {
    async redis_find() {
      const server = await ours(binary, port).start();
      const { groups } = await server.call("redis_find", { pattern: "user:*", group_by: "/plan", seconds: 600 });
      const peak = server.peakMb();
      await server.close();
      return { groups, peak };
    },
    "redis-py, pipelined": script(["redis"]),
    "redis-py with hiredis, pipelined": script(["redis", "hiredis"]),
  };
  const rows = [];
  for (const [name, work] of Object.entries(ways)) {
    await client.slowlog("RESET");
    const [times, peaks] = [[], []];
    while (times.length < ROUNDS) {
      const milliseconds = await timed(async () => {
        const { groups, peak } = await work();
        if (!Bun.deepEquals(groups, PLANS(KEYS))) throw new Error(`${name} counted wrongly.`);
        if (peak) peaks.push(peak);
      });
      times.push(milliseconds);
    }
    const slow = (await client.slowlog("GET", 100_000)).map(([, , microseconds]) => microseconds / 1000);
    rows.push({
      "Count by plan": name,
      Seconds: median(times) / 1000,
      "Longest command, ms": slow.length > 0 ? Math.max(...slow) : "under 2",
      "Peak MB": peaks.length > 0 ? Math.max(...peaks) : undefined,
    });
  }
  printTable(`Counting ${KEYS.toLocaleString("en-US")} hashes by a field, with the start of the process`, rows);
  await redis.stop();
}
