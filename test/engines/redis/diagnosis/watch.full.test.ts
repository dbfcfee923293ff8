import { expect, test } from "bun:test";
import { Cluster } from "ioredis";
import { until } from "../../../support/process.ts";
import { connect, runProduct } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { plainClient } from "../../../support/redis.ts";
import { SERVERS } from "../../../support/servers.ts";
import { startCluster } from "../../../support/topologies.ts";
import {
  alarms,
  deafClient,
  during,
  fill,
  findingOf,
  hotKeyRound,
  linesIn,
  namedClient,
  runLine,
  withRedis,
} from "./support.ts";

const TOOL = "redis_watch";
const newest = SERVERS["Redis 8.8"]();

function expectHotKey({ hot_keys: [first] }) {
  expect(first).toMatchObject({ key: "prices:eur", client: { name: "pricing" } });
  expect(first.share).toBeWithin(0.14, 0.26);
}

test.each(Object.keys(SERVERS))("%s: a hot key is named with its client, and a pause is found", (name) =>
  withRedis({ program: SERVERS[name]() }, async ({ client, call, redis }) => {
    const [pricing, web] = await Promise.all(["pricing", "web"].map((each) => namedClient(redis.port, each)));
    const result = await during(hotKeyRound(pricing, web), () => call(TOOL, { what: "traffic" }));
    expectHotKey(result);
    expect(result.commands.map(({ command }) => command)).toEqual(["GET", "SET"]);
    const scripted = await during(
      () => pricing.eval("return redis.call('GET', 'inner')", 0).then(() => web.ping()),
      () => call(TOOL, { seconds: 1 }),
    );
    expect(scripted.hot_keys).toMatchObject([{ key: "inner", client: { name: "pricing" } }]);
    for (const each of [pricing, web]) each.disconnect();
    expect((await call("redis_info", { section: "config" })).sections.config["maxmemory-policy"]).toBe("noeviction");

    await client.client("PAUSE", 100_000, "WRITE");
    await runLine(linesIn(findingOf(await call("redis_diagnose", { checks: ["clients"] }), /paused/).next)[0]);
    expect(alarms(await call("redis_diagnose", { checks: ["clients"] }))).toEqual([]);

    const rule = (await runProduct(["acl", ...redis.flags, "--read-only"])).stdout.trim().split(" ");
    await client.call(...rule, ">secret-word");
    const restricted = await connect([...redis.flags, "--username", rule[2], "--password", "secret-word"]);
    for (const what of ["traffic", "channels", "clients"])
      expect(await restricted.call(TOOL, { what, seconds: 1 })).toMatchObject({ ok: true });
    await restricted.close();
  }),
);

test("a cluster: a hot key among all primaries, each message once, and a half-moved slot repaired", async () => {
  const cluster = await startCluster({ program: newest, replicas: 0 });
  const { call, close } = await connect(cluster.flags);
  const [pricing, web] = ["pricing", "web"].map(
    (connectionName) => new Cluster([{ host: "127.0.0.1", port: cluster.port }], { redisOptions: { connectionName } }),
  );
  expectHotKey(await during(hotKeyRound(pricing, web), () => call(TOOL)));
  expect((await call(TOOL, { what: "clients", match: "web" })).clients[0].connections).toBeGreaterThanOrEqual(3);

  const home = await cluster.on("room");
  const subscribers = [...cluster.primaries.map(({ port }) => port), home.options.port].map((port) =>
    plainClient({ port }),
  );
  await Promise.all(subscribers.map((each, at) => (at < 3 ? each.subscribe("news") : each.ssubscribe("room"))));
  const publish = () =>
    home
      .pipeline()
      .publish("news", "a")
      .spublish("room", "b")
      .exec()
      .then(() => Bun.sleep(5));
  const { channels } = await during(publish, () => call(TOOL, { what: "channels" }));
  const [news, room] = channels.toSorted((a, b) => b.subscribers - a.subscribers);
  expect([news, room]).toMatchObject([
    { channel: "news", subscribers: 3 },
    { channel: "room", sharded: true, subscribers: 1 },
  ]);
  expect(news.per_second / room.per_second).toBeWithin(0.7, 1.4);
  for (const each of [pricing, web, ...subscribers]) each.disconnect();

  const [first, second] = cluster.primaries;
  await second.client.config("SET", "timeout", 900);
  const settings = await call("redis_info", { section: "config" });
  const timeouts = [settings, ...settings.other_primaries].map(({ sections }) => sections.config.timeout);
  expect([timeouts.includes("900"), timeouts.includes("0")]).toEqual([true, true]);
  expect(Object.keys(settings.other_primaries[0].sections.config).length).toBeLessThan(4);
  await first.client.cluster("SETSLOT", 7, "MIGRATING", second.id);
  const input = { checks: ["cluster"] };
  await runLine(linesIn(findingOf(await call("redis_diagnose", input), /half moved/).next)[0], newest);
  expect(alarms(await call("redis_diagnose", input))).toEqual([]);
  await close();
  await cluster.stop();
});

test("sizes in bytes are not taken for counts of elements", () =>
  withRedis({ program: newest, config: ["key-memory-histograms yes"] }, async ({ client, redis }) => {
    await fill(client, 30, "r('HSET', 'doc:' .. i, 'body', string.rep('x', 200000))");
    await fill(client, 100_000, "r('SET', 'item:' .. i, 1)");
    expect(await client.info("keysizes")).toContain("hashes_sizes");
    // The count matters only where the scan does not finish.
    const proxy = await startProxy(redis.port, {
      onReply(chunk, link) {
        link.queue = Promise.all([link.queue, Bun.sleep(400)]).then(() => link.client.write(chunk));
      },
    });
    const { call, close } = await connect(proxy.flags);
    const result = await call("redis_diagnose", { checks: ["keyspace"] });
    expect(result.not_checked[0].reason).toContain("sampled");
    expect(JSON.stringify(result.findings)).not.toContain("big key");
    await close();
    proxy.stop();
  }));

test.each(Object.keys(SERVERS))("%s: thousands of clients are listed in pages, and the one at fault is named", (name) =>
  withRedis(
    { program: SERVERS[name](), config: ["slowlog-log-slower-than 0", "slowlog-max-len 10000"] },
    async ({ client, call, redis }) => {
      const sockets = [];
      for (let at = 1; at <= 2_000; at++) {
        sockets.push(deafClient(redis.port, `CLIENT SETNAME api-${at}`));
        if (at % 200 === 0)
          await until(async () => Number(/connected_clients:(\d+)/.exec(await client.info("clients"))[1]) > at);
      }
      sockets.push(deafClient(redis.port, "CLIENT SETNAME forgotten", "MONITOR"));
      await until(async () => /flags=O/.test(await client.client("LIST")));
      await client.slowlog("RESET");
      const result = await call("redis_diagnose", { checks: ["clients"] });
      expect(findingOf(result, /runs MONITOR/).evidence.clients[0].name).toBe("forgotten");
      expect(result.not_checked).toEqual([]);
      expect((await call(TOOL, { what: "clients" })).clients[0].connections).toBe(2_000);
      const lists = (await client.slowlog("GET", 10_000))
        .map((entry) => entry[3])
        .filter(([, what]) => what === "LIST");
      expect(new Set(lists.map(([, , by]) => by))).toEqual(new Set(["ID"]));
      for (const socket of sockets) socket.destroy();
    },
  ),
);
