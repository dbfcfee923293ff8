import { expect, test } from "bun:test";
import { range } from "../../../support/paging.ts";
import { connect } from "../../../support/product.ts";
import { startCluster } from "../../../support/topologies.ts";
import { findAll } from "./support.ts";

test("find covers every primary of a cluster", async () => {
  const cluster = await startCluster({ replicas: 0 });
  const keys = range(3_000).map((at) => `user:${at}`);
  for (const [at, key] of keys.entries()) await (await cluster.on(key)).hset(key, "plan", at % 3 ? "free" : "pro");
  await (await cluster.on("jobs")).sadd("jobs", keys);
  const { call, close } = await connect(cluster.flags);
  const groups = [
    { value: "free", count: 2_000 },
    { value: "pro", count: 1_000 },
  ];
  for (const which of [{ pattern: "user:*" }, { keys }]) {
    expect((await findAll(call, { ...which, group_by: "/plan", seconds: 0 })).at(-1).groups).toEqual(groups);
  }
  expect((await findAll(call, { key: "jobs" })).at(-1).matched).toBe(3_000);
  await close();
  await cluster.stop();
}, 300_000);
