import { Cluster } from "ioredis";
import { until } from "../../../support/process.ts";
import { runProduct } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { startRedis } from "../../../support/redis.ts";
import { startCluster } from "../../../support/topologies.ts";

/** Adds a user who has only the rule that `acl` prints, and gives the setup that logs in as that user. */
export async function asNarrowUser(setup, nodes = [setup], env = {}) {
  const guards = ["--key-prefix", "app:"];
  const { stdout, code } = await runProduct(["acl", ...setup.flags, ...guards], { env });
  if (code !== 0) throw new Error("acl failed");
  for (const { client } of nodes) await client.call(...stdout.trim().split(" "), ">narrow-secret");
  return { ...setup, flags: [...setup.flags, ...guards, "--username", "mcp-redis", "--password", "narrow-secret"] };
}

export async function clusterSetup(options = {}, db = 0) {
  const cluster = await startCluster(options);
  const client = new Cluster([{ host: "127.0.0.1", port: cluster.port }], {
    redisOptions: { protocol: 2, ...options.client },
  });
  client.on("error", () => {});
  // ioredis knows no databases in a cluster, so each of its connections is moved as it is ready.
  if (db > 0) {
    await until(() => client.nodes("master").length === cluster.primaries.length && client.ping());
    await Promise.all(client.nodes("master").map((node) => node.select(db)));
  }
  const stop = () => {
    client.disconnect();
    return cluster.stop();
  };
  return { ...cluster, client, stop, topology: "cluster" };
}

/** Forms that Redis 2.8 rejects, of commands that it has. */
const NEWER_FORMS = /\r\n(KEEPTTL|NOVALUES)\r\n|\r\nSCAN\r\n(?:[^*]|\*\r)*?\r\nTYPE\r\n|\r\nREPLACE\r\n/g;
const NEWER_COMMANDS = "hello unlink memory hstrlen xadd xrange xrevrange xlen xinfo xpending acl module";

/** A current server with its newer commands disabled, behind a proxy that spoils newer options and says 2.8.24. */
export async function oldServerSetup() {
  const probe = await startRedis();
  const present = await probe.client.command("INFO", "pexpiretime", "hpexpiretime");
  await probe.stop();
  const disabled = [...NEWER_COMMANDS.split(" "), ...present.filter(Boolean).map(([name]) => name)];
  const redis = await startRedis({ config: disabled.map((name) => `rename-command ${name} ""`) });
  const rewrite = (chunk, pattern, change) => Buffer.from(chunk.toString("latin1").replace(pattern, change), "latin1");
  const proxy = await startProxy(redis.port, {
    onRequest: (chunk, { upstream }) =>
      upstream.write(rewrite(chunk, NEWER_FORMS, (form) => `${form.slice(0, -3)}_\r\n`)),
    onReply: (chunk, { client }) =>
      client.write(
        rewrite(chunk, /(?<=redis_version:)[\d.]+/, (version) =>
          "2.8.24".slice(0, version.length).padEnd(version.length, "0"),
        ),
      ),
  });
  return { ...redis, flags: proxy.flags };
}

/** What a sharding proxy offers: one database, no server commands and no transactions. */
export function proxyLikeSetup() {
  const disabled = "hello select info multi exec watch unwatch time config client slowlog latency command";
  return startRedis({ config: disabled.split(" ").map((name) => `rename-command ${name} ""`) });
}
