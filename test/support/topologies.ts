import { freePort, until } from "./process.ts";
import { startRedis } from "./redis.ts";

const SLOTS = 16_384;

/**
 * Starts a real cluster of `size` primaries, each with `replicas` replicas. `client` is a plain client of the first
 * node, and `on(key)` gives the client of the primary that holds a key.
 */
export async function startCluster({ size = 3, replicas = 1, config = [], ...options } = {}) {
  const nodes = [];
  for (let index = 0; index < size * (1 + replicas); index++) {
    const busPort = await freePort();
    const own = [
      "cluster-enabled yes",
      `cluster-port ${busPort}`,
      "cluster-node-timeout 1500",
      "repl-diskless-sync-delay 0",
    ];
    const node = await startRedis({ ...options, config: [...own, ...config] });
    await node.client.cluster("SET-CONFIG-EPOCH", index + 1);
    nodes.push(Object.assign(node, { busPort, id: await node.client.cluster("MYID") }));
  }
  const primaries = nodes.slice(0, size);
  for (const [index, { client }] of primaries.entries()) {
    const [first, next] = [index, index + 1].map((share) => Math.floor((share * SLOTS) / size));
    await client.call("CLUSTER", "ADDSLOTSRANGE", first, next - 1);
  }
  for (const node of nodes) {
    for (const other of nodes)
      if (other !== node) await node.client.cluster("MEET", "127.0.0.1", other.port, other.busPort);
  }
  for (const [index, node] of nodes.slice(size).entries()) {
    await until(() => node.client.cluster("REPLICATE", primaries[index % size].id), "a replica to join");
  }
  for (const node of nodes) {
    const isReady = async () =>
      (await node.client.cluster("INFO")).includes("cluster_state:ok") &&
      (await node.client.cluster("NODES")).split("slave").length - 1 === size * replicas &&
      !(await node.client.info("replication")).includes("link_status:down");
    await until(isReady, "the cluster to form", 60_000);
  }
  const living = () => nodes.filter((node) => node.process.exitCode === null && !node.process.signalCode);
  return {
    nodes,
    primaries,
    port: nodes[0].port,
    client: nodes[0].client,
    flags: nodes[0].flags,
    async on(key) {
      const [{ client }] = living();
      const slot = await client.cluster("KEYSLOT", key);
      const [, , [, port]] = (await client.cluster("SLOTS")).find(([first, last]) => first <= slot && slot <= last);
      return nodes.find((node) => node.port === port).client;
    },
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}

/** Starts a real primary with one replica, watched by three sentinels under the name `main`. */
export async function startSentinelSet({
  config = [],
  sentinelConfig = [],
  sentinelClient = undefined,
  ...options
} = {}) {
  const shared = ["repl-diskless-sync-delay 0", ...config];
  const primary = await startRedis({ ...options, config: shared });
  const replica = await startRedis({ ...options, config: [...shared, `replicaof 127.0.0.1 ${primary.port}`] });
  await until(async () => (await replica.client.info("replication")).includes("link_status:up"), "replication");
  const watch = [
    `sentinel monitor main 127.0.0.1 ${primary.port} 2`,
    "sentinel down-after-milliseconds main 1000",
    "sentinel failover-timeout main 3000",
  ];
  const sentinels = [];
  for (let index = 0; index < 3; index++) {
    const client = sentinelClient ?? options.client;
    sentinels.push(
      await startRedis({ ...options, client, config: [...watch, ...sentinelConfig], args: ["--sentinel"] }),
    );
  }
  for (const { client } of sentinels) {
    const knowsAll = async () =>
      (await client.call("SENTINEL", "sentinels", "main")).length === 2 &&
      (await client.call("SENTINEL", "replicas", "main")).length === 1;
    await until(knowsAll, "the sentinels to meet", 60_000);
  }
  const nodes = sentinels.map(({ port }) => `127.0.0.1:${port}`).join(",");
  return {
    primary,
    replica,
    sentinels,
    client: primary.client,
    flags: ["--nodes", nodes, "--sentinel-master", "main"],
    stop: () => Promise.all([...sentinels, replica, primary].map((server) => server.stop())),
  };
}
