import { groupsOf } from "../../../src/engines/redis/batches.ts";
import { range } from "../../support/paging.ts";
import { startRedis } from "../../support/redis.ts";

/** One key at a time, as a cluster wants it. */
export async function fillNames(client, prefix, count) {
  for (const some of groupsOf(range(count), 5_000))
    await Promise.all(some.map((index) => client.set(`${prefix}:${index}:name`, `name ${index}`)));
}

export async function redisCases(scale) {
  const { client, flags, stop } = await startRedis();
  return { flags, cases: await redisCasesOn(client, scale), stop };
}

/**
 * Fills a server or a cluster, and gives a case for each tool. At scale 1: 10,000 keys, collections of 50, values of
 * 400 characters. `isOnlyCounted` marks what has its round trips counted, but cannot be timed again and again.
 */
export async function redisCasesOn(client, scale) {
  const text = "déjà vu ".repeat(50 * scale);
  const names = range(50 * scale, (index) => `élément ${index}`);
  const pairs = names.flatMap((name) => [name, name]);
  const fields = names.map((field) => ({ field, value: field }));
  const scored = names.flatMap((name, index) => [index / 3, name]);
  const json = JSON.stringify({ rows: names.map((name) => ({ name })) });
  const doomed = range(10 * scale, (index) => `tmp:${index}`);
  await fillNames(client, "user", 10_000 * scale);
  await Promise.all([
    client.set("text", text),
    client.set("json", json),
    client.set("password", "correct horse battery staple"),
    client.hset("hash", pairs),
    client.rpush("list", names),
    client.sadd("set", names),
    client.zadd("zset", ...scored),
  ]);
  for (const name of names) await client.xadd("stream", "*", "name", name);
  await client.xgroup("CREATE", "stream", "workers", "0");

  async function scanAll(pattern) {
    return (await client.scanStream({ match: pattern, count: 1_000 }).toArray()).flat();
  }
  async function sweep(command, ...rest) {
    await client
      .pipeline(
        (await scanAll(rest.shift())).map((key) => [
          command,
          ...(command === "memory" ? ["USAGE", key] : [key, ...rest]),
        ]),
      )
      .exec();
  }
  const fillDoomed = () => Promise.all(doomed.map((key) => client.set(key, text)));
  async function stickEntries() {
    await client.del("stuck");
    const ids = await Promise.all(names.map((name) => client.xadd("stuck", "*", "name", name)));
    await client.xgroup("CREATE", "stuck", "workers", "0");
    await client.xreadgroup("GROUP", "workers", "gone", "STREAMS", "stuck", ">");
    await client.xclaim("stuck", "workers", "gone", 0, ...ids, "IDLE", 3_600_000, "JUSTID");
  }
  const recordOf = (tool, args) => async (call) => ({ undo_id: call && (await call(tool, args)).undo_id });
  async function overwriteText(call) {
    await client.set("text", text);
    return recordOf("redis_set_string", { key: "text", value: text.toUpperCase() })(call);
  }
  const clear = () => client.del("new");
  const read = (key, bare) => ({ tool: "redis_get_value", label: key, args: { key }, bare });
  return [
    { tool: "redis_health", bare: () => client.ping() },
    { tool: "redis_info", bare: () => client.info() },
    { tool: "redis_diagnose", bare: () => client.info("everything") },
    { tool: "redis_analyze_keyspace", bare: () => sweep("memory", "*") },
    { tool: "redis_inspect_queue", args: { key: "stream" }, bare: () => client.xinfo("STREAM", "stream", "FULL") },
    { tool: "redis_inspect_queue", label: "find queues", bare: () => scanAll("*") },
    { tool: "redis_watch", label: "clients", args: { what: "clients" }, bare: () => client.client("LIST") },
    { tool: "redis_watch", label: "traffic", args: { seconds: 1 }, isOnlyCounted: true },
    { tool: "redis_watch", label: "channels", args: { what: "channels", seconds: 1 }, isOnlyCounted: true },
    {
      tool: "redis_find",
      args: { pattern: "user:*", where: [{ path: "", op: "eq", value: "name 777" }] },
      bare: () => sweep("get", "user:*"),
    },
    {
      tool: "redis_find",
      label: "one key",
      args: { key: "hash", where: [{ path: "", op: "contains", value: "7" }] },
      bare: () => client.hgetall("hash"),
    },
    {
      tool: "reveal_secret",
      // A mask holds only in the process that showed it.
      needsSession: true,
      before: async (call) => ({ mask: (await call("redis_get_value", { key: "password" })).value }),
    },
    { tool: "redis_scan_keys", args: { pattern: "user:777*" }, bare: () => scanAll("user:777*") },
    { tool: "redis_describe_key", args: { key: "hash" }, bare: () => client.memory("USAGE", "hash") },
    read("text", () => client.get("text")),
    read("hash", () => client.hgetall("hash")),
    read("list", () => client.lrange("list", 0, -1)),
    read("set", () => client.smembers("set")),
    read("zset", () => client.zrange("zset", 0, -1, "WITHSCORES")),
    read("stream", () => client.xrange("stream", "-", "+")),
    { tool: "redis_get_value", label: "path", args: { key: "json", path: "/rows/9" }, bare: () => client.get("json") },
    { tool: "redis_query", args: { command: "LRANGE list 0 -1" }, bare: () => client.lrange("list", 0, -1) },
    { tool: "redis_execute", args: { command: "HINCRBY hash hits 1" }, bare: () => client.hincrby("hash", "hits", 1) },
    { tool: "redis_set_string", args: { key: "text", value: text }, bare: () => client.set("text", text) },
    { tool: "redis_set_hash", args: { key: "hash", fields }, bare: () => client.hset("hash", pairs) },
    {
      tool: "redis_set_list",
      args: { key: "new", values: names },
      before: clear,
      bare: () => client.rpush("new", names),
    },
    {
      tool: "redis_set_zset",
      args: { key: "zset", members: names.map((member, at) => ({ member, score: at / 3 })) },
      bare: () => client.zadd("zset", ...scored),
    },
    {
      tool: "redis_add_to_stream",
      args: { key: "new", fields },
      before: clear,
      bare: () => client.xadd("new", "*", ...pairs),
    },
    {
      tool: "redis_set_json",
      args: { key: "json", path: "/rows/9/name", value: "1" },
      bare: async () => client.set("json", await client.get("json")),
    },
    {
      tool: "redis_delete_key",
      args: { key: "new" },
      before: () => client.multi().del("new").hset("new", pairs).exec(),
      bare: () => client.unlink("new"),
    },
    {
      tool: "redis_rename_key",
      args: { key: "{new}old", new_key: "new" },
      before: () => client.multi().del("new").hset("{new}old", pairs).exec(),
      bare: () => client.renamenx("{new}old", "new"),
    },
    {
      tool: "redis_delete_by_pattern",
      args: { pattern: "tmp:*" },
      before: fillDoomed,
      bare: () => sweep("unlink", "tmp:*"),
    },
    {
      tool: "redis_expire_by_pattern",
      args: { pattern: "tmp:*", ttl_seconds: 900 },
      before: fillDoomed,
      bare: () => sweep("expire", "tmp:*", 900),
    },
    {
      tool: "redis_expire_by_pattern",
      label: "a full page",
      args: { pattern: "user:*", ttl_seconds: 900 },
      before: () => Promise.all(range(10_000 * scale, (index) => client.persist(`user:${index}:name`))),
      isOnlyCounted: true,
    },
    { tool: "redis_delete_by_pattern", label: "a full page", args: { pattern: "user:*" }, isOnlyCounted: true },
    {
      tool: "redis_bulk",
      args: { action: "delete", pattern: "tmp:*" },
      before: fillDoomed,
      bare: () => sweep("unlink", "tmp:*"),
    },
    { tool: "redis_job" },
    {
      tool: "redis_repair_queue",
      args: { key: "stuck", action: "retry" },
      before: stickEntries,
      bare: () => client.xautoclaim("stuck", "workers", "other", 60_000, 0, "COUNT", names.length),
    },
    { tool: "redis_undo", label: "list" },
    { tool: "redis_undo", label: "show", args: { show: true }, before: overwriteText },
    { tool: "redis_undo", label: "a string", before: overwriteText, bare: () => client.set("text", text) },
    {
      tool: "redis_undo",
      label: "a field",
      before: recordOf("redis_execute", { command: "HINCRBY hash hits 1" }),
      bare: async () => client.restore("hash", 0, await client.dumpBuffer("hash"), "REPLACE"),
    },
    {
      tool: "preview_write",
      args: { tool: "redis_delete_key", arguments: { key: "hash" } },
      bare: () => client.hgetall("hash"),
    },
    {
      tool: "preview_write",
      label: "a string",
      args: { tool: "redis_set_string", arguments: { key: "text", value: "new" } },
      bare: () => client.get("text"),
    },
    {
      tool: "preview_write",
      label: "fields",
      args: { tool: "redis_set_hash", arguments: { key: "hash", fields } },
      bare: () => client.hgetall("hash"),
    },
  ];
}
