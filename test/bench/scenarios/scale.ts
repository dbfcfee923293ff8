// What huge data costs Redis and this process: a million keys, million-element collections and a 100 MB string.
import { fill } from "../../engines/redis/diagnosis/support.ts";
import { range } from "../../support/paging.ts";
import { startRedis } from "../../support/redis.ts";
import { longestCommand } from "../blocking.ts";
import { launch, printTable, scaled, timed } from "../harness.ts";

const MILLION = scaled(1_000_000);

async function load(client) {
  await client.call("DEBUG", "POPULATE", MILLION, "key", 32);
  for (const batch of range(100)) {
    const names = range(MILLION / 100, (index) => `member:${batch}:${index}`);
    await client.hset(
      "big:hash",
      names.flatMap((name) => [name, "value"]),
    );
    await client.sadd("big:set", names);
    await client.rpush("big:list", names);
    await client.zadd("big:zset", ...names.flatMap((name, index) => [index, name]));
  }
  const page = "x".repeat(5_000);
  for (const _ of range(MILLION / 1_000)) await client.rpush("pages", Array(100).fill(page));
  await fill(client, MILLION, "r('XADD', 'events', (i + 1) .. '-0', 'n', i)");
  await client.setrange("big:string", 100 * 2 ** 20 - 1, "x");
  await client.mset("rare:1", "", "rare:2", "", "rare:3", "");
}

export async function run(binary) {
  const redis = await startRedis({ config: ["enable-debug-command local"] });
  await load(redis.client);
  const server = await launch([binary, ...redis.flags]);
  let [calls, bytes] = [0, 0];
  async function call(name, args) {
    const { text } = (await server.request("tools/call", { name, arguments: args })).content[0];
    calls++;
    bytes += Buffer.byteLength(text);
    return JSON.parse(text);
  }
  function expecting(code, result) {
    if (result.code !== code) throw new Error(JSON.stringify(result));
    return result;
  }
  async function pages(name, args, most) {
    const all = [];
    while (all.length < most && !all.at(-1)?.finished)
      all.push(expecting(undefined, await call(name, { ...args, cursor: all.at(-1)?.next_cursor })));
    return all;
  }
  const execute = (command, more) => call("redis_execute", { command, ...more });
  async function confirm(command) {
    const { confirmation_token, ...first } = await execute(command);
    expecting(undefined, confirmation_token ? await execute(command, { confirmation_token }) : first);
  }
  const big = ["string", "hash", "set", "list", "zset"].map((type) => `big:${type}`);
  const jobs = {
    async "Find 3 keys among a million"() {
      const found = (await pages("redis_scan_keys", { pattern: "rare:*" }, Infinity)).flatMap(({ keys }) => keys);
      if (found.length !== 3) throw new Error(`Found ${found}`);
    },
    ...Object.fromEntries(big.map((key) => [`Read 20 pages of ${key}`, () => pages("redis_get_value", { key }, 20)])),
    "Find fields by glob in big:hash": () =>
      pages("redis_get_value", { key: "big:hash", match: "member:7:777*" }, Infinity),
    async "Describe all five"() {
      for (const key of big) expecting(undefined, await call("redis_describe_key", { key }));
    },
    async "Raw reads of all five whole (refused)"() {
      for (const command of [
        "GET big:string",
        "HGETALL big:hash",
        "SMEMBERS big:set",
        "LRANGE big:list 0 -1",
        "ZRANGE big:zset 0 -1",
      ]) {
        expecting("refused", await call("redis_query", { command }));
      }
    },
    "Add a field to big:hash": async () =>
      expecting(undefined, await call("redis_set_hash", { key: "big:hash", fields: { new: "1" } })),
    async "Preview a TTL on big:hash (warns)"() {
      const { preview } = expecting("confirmation_required", await execute("EXPIRE big:hash 1"));
      if (!preview.stall_warning) throw new Error(JSON.stringify(preview));
    },
    async "Trim a list of 100,000 items of 5 KB, in the steps that its refusal names"() {
      const [, first] = /LTRIM key (\d+) -1/.exec(expecting("refused", await execute("LTRIM pages 0 0")).hint);
      while ((await redis.client.llen("pages")) > 0) await confirm(`LTRIM pages ${first} -1`);
    },
    "Trim 19 entries off a stream of a million": () => confirm("XTRIM events MINID 20"),
    async "Preview and delete all five"() {
      for (const key of big) {
        const { confirmation_token } = expecting("confirmation_required", await call("redis_delete_key", { key }));
        expecting(undefined, await call("redis_delete_key", { key, confirmation_token }));
      }
    },
  };
  const rows = [];
  for (const [name, job] of Object.entries(jobs)) {
    [calls, bytes] = [0, 0];
    let elapsed;
    const longest = await longestCommand(redis.client, async () => {
      elapsed = await timed(job);
    });
    rows.push({
      Job: name,
      Calls: calls,
      "Result KB": bytes / 1024,
      "Time, ms": elapsed,
      "Longest command, ms": longest,
      "Peak MB so far": server.peakMb(),
    });
  }
  printTable("A million keys, collections of a million elements, and a string of 100 MB", rows);
  await Promise.all([server.close(), redis.stop()]);
}
