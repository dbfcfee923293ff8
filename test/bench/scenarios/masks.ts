// What masks cost a plain read: the same calls against two servers, one with `--mask off`, in turns.
import { readFileSync } from "node:fs";
import { range } from "../../support/paging.ts";
import { startRedis } from "../../support/redis.ts";
import { createRandom, secretsByForm } from "../../support/secrets.ts";
import { launch, median, printTable, timed } from "../harness.ts";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 21);
const IN_FLIGHT = 50;

/** Nanoseconds that a process's main thread has run. Unlike the clock, it leaves out waiting for a core. */
const cpuOf = (pid) => Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]);

async function fill(client) {
  const random = createRandom("masks");
  const order = () => ({
    id: random.uuid(),
    user: random.below(1e6),
    status: "paid",
    total: 19.99,
    created_at: new Date().toISOString(),
    note: "Leave it with a neighbour",
  });
  await client.set("greeting:1", "hello, world");
  await client.set("order:1", JSON.stringify(order()));
  await client.set("orders:1", JSON.stringify(range(24, order)));
  await client.hset("user:1", { name: "Ada", email: "ada@example.com", plan: "pro", ...order() });
  await client.rpush(
    "jobs:1",
    range(100, () => JSON.stringify(order())),
  );
  await client.hset("account:1", { ...order(), password: random.text(12), note: secretsByForm(random)[0].text });
  return [
    ["A short string", "greeting:1", 2_000],
    ["JSON of 160 bytes", "order:1", 2_000],
    ["JSON of 4 KB", "orders:1", 1_000],
    ["A hash of 9 fields", "user:1", 1_000],
    ["A list of 100 JSON items", "jobs:1", 100],
    ["A hash with two secrets", "account:1", 1_000],
  ];
}

export async function run(binary) {
  const redis = await startRedis();
  const cases = await fill(redis.client);
  const servers = await Promise.all(
    ["off", "secrets"].map((level) => launch([binary, ...redis.flags, "--mask", level])),
  );
  const rows = [];
  for (const [title, key, calls] of cases) {
    const [alone, cpu] = [servers.map(() => []), servers.map(() => [])];
    for (const _ of range(ROUNDS)) {
      for (const [at, server] of servers.entries()) {
        const read = () => server.text("redis_get_value", { key });
        for (const _ of range(calls / 10)) alone[at].push(await timed(read));
        const before = cpuOf(server.pid);
        for (const _ of range(calls / IN_FLIGHT)) await Promise.all(range(IN_FLIGHT, read));
        cpu[at].push((cpuOf(server.pid) - before) / calls / 1_000);
      }
    }
    const extra = ([off, on]) => 100 * (median(on) / median(off) - 1);
    rows.push({
      Value: title,
      "One call, masks off, µs": 1_000 * median(alone[0]),
      "Masks add, %": extra(alone),
      "CPU a call at 50 in flight, masks off, µs": median(cpu[0]),
      "Masks add to that, %": extra(cpu),
    });
  }
  printTable("What masks cost redis_get_value (medians)", rows);
  await Promise.all([...servers.map((server) => server.close()), redis.stop()]);
}
