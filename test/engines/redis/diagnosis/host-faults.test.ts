import { expect, test } from "bun:test";
import { Masks } from "../../../../src/core/values/masks.ts";
import { clients } from "../../../../src/engines/redis/diagnosis/checks/clients.ts";
import { config } from "../../../../src/engines/redis/diagnosis/checks/config.ts";
import { latency } from "../../../../src/engines/redis/diagnosis/checks/latency.ts";
import { memory } from "../../../../src/engines/redis/diagnosis/checks/memory.ts";
import { persistence } from "../../../../src/engines/redis/diagnosis/checks/persistence.ts";
import { replication } from "../../../../src/engines/redis/diagnosis/checks/replication.ts";
import { serverAt } from "../../../../src/engines/redis/diagnosis/server.ts";
import { startRedis } from "../../../support/redis.ts";
import { follow } from "./support.ts";

const GB = 2 ** 30;
const redis = await startRedis({ config: ["latency-monitor-threshold 1000"] });
const healthy = await redis.client.info("all");

/** Faults of the host cannot be planted, so a real server's answers are edited. A list is a counter's two readings. */
async function findingsWith({ info = {}, settings = {}, clientList, event }) {
  let readings = 0;
  async function answer([name, ...args]) {
    if (name === "CONFIG" && args[1] in settings) return [args[1], settings[args[1]]];
    if (name === "CLIENT" && args[0] === "LIST" && clientList) return clientList;
    if (name === "LATENCY" && event) return [[event, Math.floor(Date.now() / 1000), 200, 200]];
    if (name !== "INFO") return redis.client.callBuffer(name, ...args);
    const at = args[0] === "all" ? readings++ : 0;
    const lines = Object.entries(info).map(([field, value]) => `${field}:${Array.isArray(value) ? value[at] : value}`);
    return `${healthy}\n# Edited\n${lines.join("\n")}`;
  }
  const call = {
    settings: { "redis.key-prefix": [], "redis.address-map": [], "redis.pool.max-total": 8 },
    redact: String,
    masks: new Masks(undefined, "default", "off"),
    read: async ({ commands }) =>
      commands ? Promise.all(commands.map(answer)) : { kind: "standalone", clockOffsetMs: 0 },
  };
  const server = serverAt(call, `127.0.0.1:${redis.port}`, 1);
  const probes = [...memory, ...latency, ...clients, ...persistence, ...replication, ...config];
  const findings = (await Promise.all(probes.map((probe) => probe(server)))).flat();
  return findings.filter(({ severity }) => severity !== "info");
}

const idleClients = Array.from(
  { length: 600 },
  (_, at) => `addr=10.0.0.9:${at} name=api idle=900 flags=N omem=0 qbuf=0`,
);

test.each([
  ["in swap", { info: { used_memory: GB, used_memory_rss: GB / 4, total_system_memory: 8 * GB } }],
  ["Fragmentation", { info: { used_memory: GB, used_memory_rss: 2 * GB, total_system_memory: 8 * GB } }],
  [
    "95% of the host's memory",
    { info: { used_memory: 7.5 * GB, used_memory_rss: 7.6 * GB, total_system_memory: 8 * GB } },
  ],
  ["stopped Redis for 450 ms", { info: { latest_fork_usec: 450_000 } }],
  ["100% busy", { info: { used_cpu_user_main_thread: [0, 60] } }],
  ["held up the append-only file", { info: { aof_enabled: 1, aof_delayed_fsync: [3, 4] } }],
  ["Writing the append-only file fails", { info: { aof_enabled: 1, aof_last_write_status: "err" } }],
  ["rewrite of the append-only file failed", { info: { aof_enabled: 1, aof_last_bgrewrite_status: "err" } }],
  ["loading its data", { info: { loading: 1 } }],
  ["could not resume 9 times", { info: { sync_partial_err: 9 } }],
  ["in a full sync", { info: { slave0: "ip=10.0.0.2,port=6379,state=wait_bgsave,offset=0,lag=0" } }],
  ["new connections a second", { info: { total_connections_received: [0, 5_000] } }],
  ["cut off 4 clients", { info: { client_output_buffer_limit_disconnections: 4 } }],
  ["Clients are paused", { info: { paused_actions: "write" } }],
  ["looks like a leak", { clientList: idleClients.join("\n") }],
  ["no password", { settings: { bind: "* -::*", "protected-mode": "no" } }],
])("%s", async (summary, edits) => {
  expect(await findingsWith(edits)).toMatchObject([{ summary: expect.stringContaining(summary) }]);
});

test.each([
  ["lazyfree-lazy-expire", "yes", { event: "expire-del" }],
  ["lazyfree-lazy-eviction", "yes", { event: "eviction-del" }],
  ["no-appendfsync-on-rewrite", "yes", { event: "aof-write" }],
  ["save", "3600 1", { info: { latest_fork_usec: 450_000 } }],
  ["timeout", "300", { clientList: idleClients.join("\n") }],
  ["client-output-buffer-limit", "pubsub 134217728", { info: { client_output_buffer_limit_disconnections: 4 } }],
])("the line sets %s on a real server", async (setting, value, edits) => {
  const [finding] = await findingsWith(edits);
  await follow(finding);
  expect((await redis.client.config("GET", setting))[1]).toContain(value);
});

test.each([
  ["cannot defragment", { mem_allocator: "libc" }],
  ["MEMORY PURGE", { mem_allocator: "jemalloc-5.3.0", allocator_frag_bytes: 1_000 }],
])("fragmentation that activedefrag cannot cure: %s", async (step, info) => {
  const sizes = { used_memory: GB, used_memory_rss: 2 * GB, total_system_memory: 8 * GB };
  expect((await findingsWith({ info: { ...sizes, ...info } }))[0].next).toContain(step);
});

test("unedited answers raise nothing", async () => {
  expect(await findingsWith({})).toEqual([]);
});
