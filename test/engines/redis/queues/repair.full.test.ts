import { expect, test } from "bun:test";
import { Cluster } from "ioredis";
import { until } from "../../../support/process.ts";
import { connect } from "../../../support/product.ts";
import { SERVERS } from "../../../support/servers.ts";
import { startCluster } from "../../../support/topologies.ts";
import { findingOf, stuckStream, withRedis } from "../diagnosis/support.ts";
import { appQueue, install, stop } from "./apps.ts";
import { contentsOf, repair, repairIn, undo, untilInspected } from "./support.ts";

const CURRENT = ["bullmq", "bull", "sidekiq", "rq", "asynq"];
const PREVIOUS = ["bullmq 5", "bullmq 4", "bull 3", "rq 2", "asynq 0.25"];
const MANY = 600;
const INSPECT = "redis_inspect_queue";
install(...CURRENT, ...PREVIOUS);

const onceEach = (numbers) => Object.fromEntries(numbers.map((n) => [n, "1"]));
const untilSettled = (call, queue, failed) =>
  untilInspected(call, queue, ({ counts }) => counts?.failed === failed && counts.waiting === 0 && counts.active === 0);

test.concurrent.each(CURRENT)("%s: with its worker running, two calls retry the chosen jobs once each", (label) =>
  withRedis({}, async ({ redis, call, client }) => {
    const queue = appQueue(label, redis, "mail");
    const { smtp, template } = await queue.add({ ok: 3, smtp: MANY, template: 5 });
    const worker = queue.work();
    await queue.untilRun(MANY + 8);
    await untilSettled(call, queue, MANY + 5);

    // These fail again at once, and must not be taken a second time.
    await client.del("runs:mail");
    await repair(call, { key: "mail", action: "retry", error_contains: "Template" });
    await queue.untilRun(5);
    await untilSettled(call, queue, MANY + 5);
    expect(await queue.runs()).toEqual(onceEach(template));

    await queue.fix();
    const result = await repair(call, { key: "mail", action: "retry", error_contains: "SMTP timeout" });
    expect(result).toMatchObject({ done: MANY, skipped: 0, finished: true });
    await queue.untilRun(MANY);
    await undo(call, result);
    await untilSettled(call, queue, 5);
    expect(await queue.runs()).toEqual(onceEach(smtp));

    await repair(call, repairIn(findingOf(await call(INSPECT), /have failed/)));
    await queue.untilRun(MANY + 5);
    expect((await untilSettled(call, queue, 0)).findings).toEqual([]);
    expect(await queue.runs()).toEqual(onceEach([...smtp, ...template]));
    await stop(worker, "SIGKILL");
  }),
);

test("in a cluster, queues on every primary are found and repaired", async () => {
  const cluster = await startCluster({ replicas: 0, program: SERVERS["Redis 8.8"]() });
  const product = await connect(cluster.flags);
  const place = { port: cluster.port, client: new Cluster([{ host: "127.0.0.1", port: cluster.port }]) };
  const queues = [
    ["bullmq", "{a}"],
    ["bullmq", "{b}"],
    ["asynq", "c"],
  ].map(([kind, name]) => appQueue(kind, place, name, { isCluster: true }));
  const checks = queues.map(async (queue) => {
    const { smtp } = await queue.add({ smtp: 20 });
    const worker = queue.work();
    await untilSettled(product.call, queue, 20);
    expect((await product.call(INSPECT)).queues).toContainEqual(
      expect.objectContaining({ key: expect.stringContaining(queue.name), failed: 20 }),
    );
    await queue.fix();
    expect((await repair(product.call, { key: queue.name, action: "retry" })).done).toBe(20);
    await queue.untilRun(20);
    expect(await queue.runs()).toEqual(onceEach(smtp));
    await stop(worker, "SIGKILL");
  });
  await Promise.all(checks).finally(() => Promise.all([product.close(), place.client.disconnect(), cluster.stop()]));
});

test.concurrent.each([...CURRENT, ...PREVIOUS])(
  "%s: the library sees each repair, and each undo, as its own",
  (label) =>
    withRedis({}, async ({ redis, call, client }) => {
      const queue = appQueue(label, redis, "mail");
      const hasRetries = ["sidekiq", "asynq"].includes(queue.kind);
      const { smtp } = await queue.add({ smtp: 6, again: hasRetries ? 2 : 0 });
      const first = queue.work();
      await untilInspected(call, queue, ({ counts }) => counts?.failed === 6 && (!hasRetries || counts.retry === 2));
      await stop(first);
      const { ok } = await queue.add({ ok: 4, later: 1 });
      const repairs = [
        [{ action: "retry" }, { counts: { failed: 0, waiting: 10 } }],
        [{ action: "remove" }, { counts: { failed: 0, waiting: 4 } }],
        [{ action: "remove", state: "waiting" }, { counts: { failed: 6, waiting: 0 } }],
        [{ action: "remove", state: "scheduled" }, { counts: { delayed: 0 } }],
        hasRetries && [{ action: "retry", state: "retry" }, { counts: { retry: 0, waiting: 6 } }],
        queue.kind !== "sidekiq" && [{ action: "pause" }, { paused: true, counts: { waiting: 4 } }],
      ].filter(Boolean);
      for (const [given, own] of repairs) {
        const before = await contentsOf(client);
        const result = await repair(call, { key: "mail", ...given });
        // Starting the library takes a second, so its older versions are asked only about pausing.
        expect(
          await (CURRENT.includes(label) || own.paused ? queue.own() : call(INSPECT, { key: "mail" })),
        ).toMatchObject(own);
        expect(await undo(call, result)).toMatchObject({ ok: true });
        expect(await contentsOf(client)).toEqual(before);
      }
      if (queue.kind === "sidekiq")
        return expect((await call("redis_repair_queue", { key: "mail", action: "pause" })).hint).toContain("quiet!");

      await queue.fix();
      await repair(call, { key: "mail", action: "pause" });
      await repair(call, { key: "mail", action: "retry" });
      const worker = queue.work();
      const paused = await untilInspected(call, queue, ({ workers }) => workers === 1);
      expect([paused.counts.waiting, await queue.runs()]).toEqual([10, {}]);
      await repair(call, repairIn(findingOf(paused, /paused/)));
      await queue.untilRun(10);
      await untilSettled(call, queue, 0);
      expect(await queue.runs()).toEqual(onceEach([...smtp, ...ok]));
      await stop(worker, "SIGKILL");
    }),
);

test("entries that were handed back with XNACK are named for what they are, and their advice clears them", () =>
  withRedis({ program: SERVERS["Redis 8.8"]() }, async ({ call, client }) => {
    await stuckStream(client, "orders", 2);
    const ids = (await client.xpending("orders", "billing", "-", "+", 2)).map(([id]) => id);
    await client.call("XNACK", "orders", "billing", "FATAL", "IDS", 1, ids[0]);
    await client.call("XNACK", "orders", "billing", "FAIL", "IDS", 1, ids[1]);
    const result = await call(INSPECT, { key: "orders" });
    expect(JSON.stringify(result)).not.toMatch(/92233|deliveries/);
    for (const summary of [/handed back/, /XNACK FATAL/])
      expect((await repair(call, repairIn(findingOf(result, summary)))).done).toBe(1);
    expect(await call(INSPECT, { key: "orders" })).toMatchObject({ findings: [], groups: [{ pending: 0, lag: 1 }] });
  }));

test.concurrent.each(["bullmq", "sidekiq", "rq"])(
  "%s: an undo that races the worker neither doubles nor loses a job",
  (label) =>
    withRedis({}, async ({ redis, call }) => {
      const queue = appQueue(label, redis, "mail");
      const { smtp } = await queue.add({ smtp: 200 });
      const worker = queue.work();
      await queue.untilRun(200);
      await untilSettled(call, queue, 200);
      await queue.fix();
      worker.kill("SIGSTOP");
      const result = await repair(call, { key: "mail", action: "retry" });
      worker.kill("SIGCONT");
      await undo(call, result);
      await until(async () => {
        const [{ counts }, runs] = [await call(INSPECT, { key: "mail" }), await queue.runs()];
        if (counts.failed > 0) await repair(call, { key: "mail", action: "retry" });
        return Object.keys(runs).length === 200 && counts.waiting + counts.active + counts.failed === 0;
      });
      expect(await queue.runs()).toEqual(onceEach(smtp));
      await stop(worker, "SIGKILL");
    }),
);

test.concurrent.each(Object.keys(SERVERS))("%s: a stream's retry and its undo", (name) =>
  withRedis({ program: SERVERS[name]() }, async ({ call, client }) => {
    await stuckStream(client, "orders", 10);
    const result = await repair(call, { key: "orders", action: "retry" });
    expect([result.done, await client.xlen("orders")]).toEqual([10, 20]);
    await undo(call, result);
    expect([(await client.xpending("orders", "billing"))[0], await client.xlen("orders")]).toEqual([10, 10]);
  }),
);
