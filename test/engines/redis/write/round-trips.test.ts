import { expect, test } from "bun:test";
import { range } from "../../../support/paging.ts";
import { connect } from "../../../support/product.ts";
import { leastRoundTrips, startProxy } from "../../../support/proxy.ts";
import { useRedis } from "../../../support/world.ts";
import { clusterSetup } from "../suite/setups.ts";

const world = useRedis();

function roundTrips(proxies, target, prepare) {
  return leastRoundTrips(proxies, target, async () => {
    const work = await prepare();
    return async () => expect(await work()).toMatchObject({ ok: true });
  });
}

async function openCounted(flags = []) {
  const proxy = await startProxy(world.redis.port);
  const { call, close } = await connect([...proxy.flags, ...flags]);
  return { proxy, call, close };
}

const WRITES = [
  ["redis_set_string", { key: "string", value: "new" }],
  ["redis_set_hash", { key: "hash", fields: { f1: "new" }, ttl_seconds: 900 }],
  ["redis_set_list", { key: "list", values: ["new"] }],
  ["redis_set_list", { key: "list", values: ["new"], replace: true }],
  ["redis_set_zset", { key: "zset", members: [{ member: "m1", score: 5 }] }],
  ["redis_add_to_stream", { key: "stream", fields: { f: "new" } }],
  ["redis_rename_key", { key: "string", new_key: "renamed" }],
  ["redis_delete_key", { key: "hash" }],
];

async function load() {
  const batch = world.client.pipeline().flushall().set("string", "old").xadd("stream", "*", "f", "old");
  for (const index of range(200))
    batch.hset("hash", `f${index}`, "old").rpush("list", index).zadd("zset", index, `m${index}`);
  await batch.exec();
}

test("a typed write and its undo take 3 round trips each, and a preview 4", async () => {
  const { proxy, call, close } = await openCounted();
  await call("redis_set_string", { key: "warm", value: "up" });
  for (const [tool, args] of WRITES) {
    const count = (target, prepare) => roundTrips([proxy], target, () => load().then(prepare));
    const trips = {
      write: await count(3, () => () => call(tool, args)),
      undo: await count(3, async () => {
        const { undo_id } = await call(tool, args);
        return () => call("redis_undo", { undo_id });
      }),
      preview: await count(4, () => () => call("preview_write", { tool, arguments: args })),
    };
    const over = Object.entries(trips).filter(([name, taken]) => taken > (name === "preview" ? 4 : 3));
    expect([tool, over]).toEqual([tool, []]);
  }
  await close();
});

test("the first write takes at most 2 round trips more", async () => {
  const opened = [];
  const proxy = await startProxy(world.redis.port);
  const first = await roundTrips([proxy], 5, async () => {
    opened.push(await connect(proxy.flags));
    await opened.at(-1).call("redis_get_value", { key: "k" });
    return () => opened.at(-1).call("redis_set_string", { key: "k", value: "v" });
  });
  await Promise.all(opened.map(({ close }) => close()));
  expect(first).toBeLessThanOrEqual(3 + 2);
});

async function expectPagesWithin(target, proxies, call, client) {
  const fill = () => Promise.all(range(450, (index) => client.set(`k:${index}`, "v")));
  await fill();
  await call("redis_delete_by_pattern", { pattern: "k:*", limit: 5 });
  await call("redis_execute", { command: "SET a 1" }).then(() =>
    Promise.all(["b", "c"].map((key) => call("redis_set_string", { key, value: "1" }))),
  );
  for (const [tool, more] of [
    ["redis_delete_by_pattern", {}],
    ["redis_expire_by_pattern", { ttl_seconds: 900 }],
  ]) {
    const trips = await roundTrips(proxies, target, () =>
      fill().then(() => () => call(tool, { pattern: "k:*", ...more })),
    );
    expect([tool, Math.max(trips, target)]).toEqual([tool, target]);
  }
}

test("a page of a pattern write takes 6 round trips", async () => {
  const { proxy, call, close } = await openCounted();
  await expectPagesWithin(6, [proxy], call, world.client);
  await close();
});

test("in a cluster of three it takes 10", async () => {
  const cluster = await clusterSetup({ replicas: 0 });
  const proxies = await Promise.all(cluster.nodes.map(({ port }) => startProxy(port)));
  const map = cluster.nodes.map(({ port }, at) => `127.0.0.1:${port}=127.0.0.1:${proxies[at].port}`);
  const { call, close } = await connect([...proxies[0].flags, "--address-map", map.join(",")]);
  await expectPagesWithin(10, proxies, call, cluster.client);
  await Promise.all([close(), cluster.stop()]);
});
