import { expect, test } from "bun:test";
import { confirmed, range } from "../../../support/paging.ts";
import { testUnlessLacking } from "./lacking.ts";

/** What every server must give for the tools that work on many keys, on queues, or on live traffic. */
export function jobTests(world, lacks) {
  const call = (...args) => world.call(...args);
  const hasUndo = !lacks.includes("undo");

  testUnlessLacking(world, lacks, "scan", "find counts over every key, and a bulk job changes them all", async () => {
    const keys = range(40, (index) => `app:many:${index}`);
    const values = keys.map((_, index) => JSON.stringify({ odd: index % 2 }));
    await Promise.all(keys.map((key, at) => world.client.set(key, values[at])));
    const stored = () => Promise.all(keys.map((key) => world.client.get(key)));
    const where = [{ path: "/odd", op: "eq", value: "1" }];
    expect(await call("redis_find", { pattern: "app:many:*", where })).toMatchObject({ matched: 20, finished: true });

    const job = await confirmed(call, "redis_bulk", { action: "delete", pattern: "app:many:*", undo: hasUndo });
    expect(job).toMatchObject({ done: 40, skipped: 0, finished: true });
    expect(await stored()).toEqual(keys.map(() => null));
    if (!hasUndo) return;
    expect(await confirmed(call, "redis_undo", { undo_id: job.undo_id })).toMatchObject({ done: 40, finished: true });
    expect(await stored()).toEqual(values);
  });

  test("a failed job is retried into its queue, or stays where it is", async () => {
    const { client } = world;
    const job = (jid) => JSON.stringify({ class: "Mail", jid, args: [], queue: "mail", error_message: "down" });
    await client.sadd("app:{q}:queues", "mail");
    await client.lpush("app:{q}:queue:mail", job("1"));
    await client.zadd("app:{q}:dead", 1_700_000_000, job("2"));
    const queue = { key: "app:{q}:queue:mail", kind: "sidekiq" };
    expect((await call("redis_inspect_queue", queue)).counts).toMatchObject({ waiting: 1, failed: 1 });
    const repair = await confirmed(call, "redis_repair_queue", { ...queue, action: "retry", state: "failed" });
    expect([await client.llen(queue.key), await client.zcard("app:{q}:dead")]).toEqual(hasUndo ? [2, 0] : [1, 1]);
    if (!hasUndo) expect(JSON.stringify(repair)).toContain("lacks");
  });

  test("the clients are listed, or the redis-cli line for it is given", async () => {
    const { ok, connections, hint } = await call("redis_watch", { what: "clients" });
    if (ok) expect(connections).toBeGreaterThan(0);
    else expect(hint).toContain("CLIENT LIST");
  });
}
