import { expect, test } from "bun:test";
import { freePort, until } from "../../../support/process.ts";
import { connect } from "../../../support/product.ts";
import { startRedis } from "../../../support/redis.ts";
import { SERVERS } from "../../../support/servers.ts";
import { startCluster, startSentinelSet } from "../../../support/topologies.ts";
import { fill, findingOf, follow, linesIn, runLine, withRedis } from "./support.ts";

const program = SERVERS["Redis 8.8"]();
const together = test.concurrent;
const PATIENCE = 60_000;

function watcherOf(call, check) {
  const diagnose = () => call("redis_diagnose", { checks: [check] });
  const isGone = async (summary) => !(await diagnose()).findings.some((each) => summary.test(each.summary));
  return {
    found: (summary) => until(async () => findingOf(await diagnose(), summary), `${summary}`, PATIENCE),
    gone: (summary) => until(() => isGone(summary), `${summary} to go`, PATIENCE),
  };
}

together("the lines for fragmentation give the memory back", () =>
  withRedis({ program }, async ({ client, call }) => {
    await fill(client, 90_000, "r('SET', 'a:' .. i, string.rep('x', 900))");
    await fill(client, 90_000, "if i % 4 > 0 then r('DEL', 'a:' .. i) end");
    // By default it works so gently that this would take minutes.
    await client.config("SET", "active-defrag-cycle-min", 25);
    const { found, gone } = watcherOf(call, "memory");
    await follow(await found(/Fragmentation/));
    await gone(/Fragmentation/);
  }),
);

together("one node: its slots are covered, it gets a replica, and a replica that is gone is forgotten", async () => {
  const cluster = await startCluster({ program, size: 1, replicas: 0 });
  const { call, close } = await connect(cluster.flags);
  const { found, gone } = watcherOf(call, "cluster");
  await cluster.client.cluster("DELSLOTS", 7);
  await runLine(`echo yes | ${linesIn((await found(/cluster is down/)).next)[0]}`, program);
  await gone(/cluster is down/);

  const { next, evidence } = await found(/no working replica/);
  expect(evidence.primaries).toEqual([`127.0.0.1:${cluster.port}`]);
  const spare = await startRedis({ program, config: ["cluster-enabled yes", `cluster-port ${await freePort()}`] });
  await runLine(linesIn(next)[0].replace("NEW_HOST:PORT", `127.0.0.1:${spare.port}`), program);
  await gone(/no working replica/);

  await spare.stop();
  await runLine(linesIn((await found(/a node without slots/)).next)[0], program);
  await gone(/a node without slots/);
  await Promise.all([close(), cluster.stop()]);
});

together.each([
  [3, "FORCE"],
  [2, "TAKEOVER"],
])("of %d primaries one fails, and the line promotes its replica with %s", async (size, mode) => {
  const cluster = await startCluster({ program, size, config: ["cluster-replica-no-failover yes"] });
  const { call, close } = await connect(cluster.flags);
  const { found, gone } = watcherOf(call, "cluster");
  await cluster.primaries[1].stop();
  const { next } = await found(/a primary that holds slots/);
  expect(next).toContain(mode);
  await follow({ next });
  await gone(/a primary that holds slots|cluster is down/);
  await Promise.all([close(), cluster.stop()]);
});

together("without a quorum the line forces a failover, and lost sentinels are forgotten", async () => {
  const set = await startSentinelSet({ program });
  const { call, close } = await connect(set.flags);
  const { found, gone } = watcherOf(call, "sentinel");
  await Promise.all([set.primary, ...set.sentinels.slice(1)].map((server) => server.stop()));
  const finding = await found(/cannot reach the primary/);
  // A sentinel refuses while what it knows of the replica is over five seconds old.
  const isAccepted = async () => (await runLine(linesIn(finding.next)[0])).startsWith("OK");
  await until(isAccepted, "the failover to start", PATIENCE);
  await gone(/cannot reach the primary/);
  expect((await set.replica.client.role())[0]).toBe("master");
  await follow(await found(/sentinels are down/));
  await gone(/sentinels are down/);
  await Promise.all([close(), set.stop()]);
});
