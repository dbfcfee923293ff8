// Eight on-call jobs on 300,000 keys, each done on mcp-redis and on the official server by the shortest way that we
// know. Every outcome is read from the results or from Redis.
import { gzipSync } from "node:zlib";
import { fill, fillShop, stuckBullQueue, stuckStream } from "../../engines/redis/diagnosis/support.ts";
import { startRedis } from "../../support/redis.ts";
import { SERVERS } from "../../support/servers.ts";
import { printTable, scaled } from "../harness.ts";
import { official, ours } from "../peers.ts";

const SETTINGS = '{"price":1.10,"theme":"light"}';
const names = (result, ...wanted) =>
  wanted.every((each) => JSON.stringify(result).includes(each)) ? "Answered" : "MISSED";

/** The official server's scan, until it has `wanted` keys or ends. */
async function scanOfficial(call, pattern, count, wanted = Infinity) {
  const keys = [];
  let cursor = 0;
  do {
    const page = await call("scan_keys", { pattern, count, cursor });
    keys.push(...page.keys);
    cursor = page.cursor;
  } while (cursor !== 0 && keys.length < wanted);
  return keys.slice(0, wanted);
}

const JOBS = [
  {
    name: "Why is memory growing?",
    async ours(call, client) {
      await call("redis_analyze_keyspace");
      await fill(client, 20_000, "r('SET', 'export:' .. i, string.rep('e', 500))");
      return names((await call("redis_analyze_keyspace")).growth.patterns[0], "export:<n>");
    },
    async official(call, client) {
      await call("info", { section: "memory" });
      await fill(client, 20_000, "r('SET', 'export:' .. i, string.rep('e', 500))");
      await call("info", { section: "memory" });
      return "Only the total: no tool sizes a key";
    },
  },
  {
    name: "Which prefix has no TTL?",
    ours: async (call) => names((await call("redis_analyze_keyspace")).findings, "cache:product:*", "never expire"),
    async official(call) {
      const lasting = [];
      for (const key of await scanOfficial(call, "*", 100, 300))
        if ((await call("type", { key })).ttl === -1) lasting.push(key);
      return `${names(lasting, "cache:product:")} from 300 keys, without sizes`;
    },
  },
  {
    name: "Why is the BullMQ queue stuck?",
    ours: async (call) =>
      names(await call("redis_inspect_queue", { key: "emails" }), "No worker", "are stalled", "SMTP timeout"),
    async official(call) {
      await call("llen", { name: "bull:emails:wait" });
      await call("hgetall", { name: "bull:emails:meta" });
      await call("client_list");
      const active = await call("lrange", { name: "bull:emails:active", start: 0, stop: -1 });
      for (const id of active) await call("type", { key: `bull:emails:${id}:lock` });
      const failed = await call("zrange", { key: "bull:emails:failed", start: 0, end: -1 });
      const reasons = [];
      for (const id of failed.match(/\d+/g))
        reasons.push(await call("hget", { name: `bull:emails:${id}`, key: "failedReason" }));
      return `${names(reasons, "SMTP timeout")}, knowing BullMQ's key layout`;
    },
  },
  {
    name: "Why is the stream group stuck?",
    ours: async (call) => names(await call("redis_inspect_queue", { key: "orders" }), "490 entries", "worker-1"),
    async official(call, client) {
      await call("xreadgroup", { key: "orders", group_name: "billing", consumer_name: "look", count: 10 });
      const [pending] = await client.xpending("orders", "billing");
      return `No tool shows a group; looking consumed ${pending - 10} live entries`;
    },
  },
  {
    name: "See part of a 200,000-field hash",
    ours: async (call) =>
      `${Object.keys((await call("redis_get_value", { key: "stock", count: 100 })).value).length} fields`,
    official: async (call) =>
      `All ${Object.keys(await call("hgetall", { name: "stock" })).length.toLocaleString("en-US")} fields`,
  },
  {
    name: "Change one field of a JSON string",
    prepare: (client) => client.set("settings", SETTINGS, "EX", 3_600),
    ours: (call) => call("redis_set_json", { key: "settings", path: "/theme", value: '"dark"' }),
    official: async (call) =>
      call("set", {
        key: "settings",
        value: JSON.stringify({ ...(await call("get", { key: "settings" })), theme: "dark" }),
      }),
    outcome: async (client) =>
      `\`${await client.get("settings")}\`, TTL ${(await client.ttl("settings")) > 0 ? "kept" : "lost"}`,
  },
  {
    name: "Delete 5,000 keys of a prefix",
    prepare: (client) => fill(client, 5_000, "r('SET', 'tmp:' .. i, i)"),
    async ours(call) {
      const args = { action: "delete", pattern: "tmp:*" };
      const { confirmation_token } = await call("redis_bulk", args);
      let job = await call("redis_bulk", { ...args, confirmation_token });
      while (job.state === "running") job = await call("redis_job", { job_id: job.job_id });
    },
    async official(call) {
      for (const key of await scanOfficial(call, "tmp:*", 1_000_000)) await call("delete", { key });
    },
    outcome: async (client) => `${(await client.keys("tmp:*")).length} left`,
  },
  {
    name: "Read a gzip value",
    ours: async (call) => names(await call("redis_get_value", { key: "packed", decode: true }), "the hidden text"),
    official: async (call) => names(await call("get", { key: "packed" }), "the hidden text"),
  },
];

async function doJob(job, side, server, client) {
  const used = { calls: 0, bytes: 0 };
  async function call(name, args) {
    used.calls++;
    const text = await server.text(name, args, "confirmation_required");
    used.bytes += Buffer.byteLength(text);
    return Promise.try(() => JSON.parse(text)).catch(() => text);
  }
  await job.prepare?.(client);
  const answer = await job[side](call, client).catch(
    (error) => `Error: ${error.message.replace(/\s+/g, " ").slice(0, 60)}`,
  );
  return { ...used, outcome: job.outcome && !String(answer).startsWith("Error") ? await job.outcome(client) : answer };
}

export async function run(binary) {
  const rows = JOBS.map(({ name }) => ({ Job: name }));
  for (const side of ["ours", "official"]) {
    const redis = await startRedis({ program: SERVERS["Redis 8.8"]() });
    const { client, port } = redis;
    await fillShop(client, scaled(1));
    await fill(client, scaled(200_000), "r('HSET', 'stock', 'sku:' .. i, 'warehouse 7, shelf ' .. i)");
    await Promise.all([
      stuckBullQueue(port),
      stuckStream(client),
      client.set("packed", gzipSync("the hidden text ".repeat(20))),
    ]);
    const server = await (side === "ours" ? ours(binary, port) : official(port)).start();
    const label = side === "ours" ? "mcp-redis" : "Official";
    for (const [at, job] of JOBS.entries()) {
      const { calls, bytes, outcome } = await doJob(job, side, server, client);
      Object.assign(rows[at], {
        [`${label}: calls`]: calls,
        [`${label}: KB`]: bytes / 1000,
        [`${label}: outcome`]: outcome,
      });
    }
    await server.close();
    await redis.stop();
  }
  printTable("On-call jobs on 300,000 keys (KB of results, over all calls)", rows);
}
