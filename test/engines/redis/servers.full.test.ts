import { expect, test } from "bun:test";
import { startBastion } from "../../support/bastion.ts";
import { makeCertificates } from "../../support/certificates.ts";
import { startRedis } from "../../support/redis.ts";
import { startEnvoyMock, startKvrocks, startTwemproxy } from "../../support/relatives.ts";
import { SERVERS } from "../../support/servers.ts";
import { startCluster, startSentinelSet } from "../../support/topologies.ts";
import { asNarrowUser, clusterSetup } from "./suite/setups.ts";
import { toolSuite } from "./suite/suite.ts";
import { undoGeneratedWrites } from "./suite/undo-property.ts";

for (const [name, program] of Object.entries(SERVERS)) {
  toolSuite(name, () => startRedis({ program: program() }));
  toolSuite(`${name}, as a user who has only the printed ACL rule`, async () =>
    asNarrowUser(await startRedis({ program: program() })),
  );
}

test.each(Object.keys(SERVERS))("generated writes are undone exactly on %s", async (name) => {
  const redis = await startRedis({ program: SERVERS[name]() });
  expect(await undoGeneratedWrites(redis, 2)).toBeGreaterThan(500);
  await redis.stop();
});

const current = SERVERS["Redis 8.8"];

toolSuite("a cluster", () => clusterSetup({ program: current() }));

toolSuite("a cluster of one node", async () => ({
  ...(await startCluster({ program: current(), size: 1, replicas: 0 })),
  topology: "cluster",
}));

toolSuite("db 2 of a Valkey cluster", async () => {
  const options = { program: SERVERS["Valkey 9"](), replicas: 0, config: ["cluster-databases 4"] };
  const cluster = await clusterSetup(options, 2);
  return { ...cluster, db: 2, flags: [...cluster.flags, "--db", "2"] };
});

toolSuite("a cluster behind sshd", async () => {
  const [bastion, cluster] = [await startBastion(), await clusterSetup({ program: current(), replicas: 0 })];
  const stop = () => Promise.all([bastion.stop(), cluster.stop()]);
  return { ...cluster, stop, flags: [...cluster.flags, ...bastion.flags], env: bastion.env };
});

toolSuite("twemproxy", startTwemproxy, ["info", "scan", "streams", "rename", "undo"]);
toolSuite("Kvrocks", startKvrocks, ["memory", "stream dumps"]);
toolSuite("a mock of Envoy with one shard", () => startEnvoyMock(1), ["undo"]);

toolSuite("a Valkey cluster on TLS, as a user who has only the printed ACL rule", async () => {
  const { ca, cert, key, config, client } = makeCertificates();
  const cluster = await clusterSetup({ program: SERVERS["Valkey 9"](), replicas: 0, config, client });
  const flags = [...cluster.flags, "--ssl", "--ssl-ca", ca, "--ssl-cert", cert, "--ssl-key", key];
  return asNarrowUser({ ...cluster, flags }, cluster.nodes);
});

toolSuite("TLS-only sentinels with their own password, as a user who has only the printed ACL rule", async () => {
  const { ca, cert, key, config, client } = makeCertificates();
  const set = await startSentinelSet({
    program: current(),
    config: [...config, "requirepass primary-secret", "masterauth primary-secret"],
    sentinelConfig: [...config, "requirepass sentinel-secret", "sentinel auth-pass main primary-secret"],
    client: { ...client, password: "primary-secret" },
    sentinelClient: { ...client, password: "sentinel-secret" },
  });
  const tls = ["--ssl", "--ssl-ca", ca, "--ssl-cert", cert, "--ssl-key", key];
  const flags = [...set.flags, ...tls, "--sentinel-password", "sentinel-secret"];
  return asNarrowUser({ ...set, flags, topology: "sentinel" }, [set.primary, set.replica], {
    REDIS_PASSWORD: "primary-secret",
  });
});
