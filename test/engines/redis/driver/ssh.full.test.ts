import { afterAll, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startBastion } from "../../../support/bastion.ts";
import { makeCertificates } from "../../../support/certificates.ts";
import { startMockRedis } from "../../../support/mock-redis.ts";
import { freePort, isRunning, tempFolder, until } from "../../../support/process.ts";
import { connect, runProduct } from "../../../support/product.ts";
import { startRedis } from "../../../support/redis.ts";

const bastion = await startBastion();
const redis = await startRedis();
const { env, user } = bastion;
afterAll(() => Promise.all([bastion.stop(), redis.stop()]));

async function health(flags, how = { env }) {
  const { call, close } = await connect(flags, how);
  return call("redis_health").finally(close);
}

const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);

test.each(["bastion", `${user}@bastion`, `${user}@127.0.0.1:${bastion.port}`, "jumped"])(
  "ssh %s connects",
  async (ssh) => {
    expect((await health([...redis.flags, "--ssh", ssh])).ping).toBe("PONG");
    expect(bastion.runs().at(-1).line).toContain(`-W [127.0.0.1]:${redis.port} --`);
  },
);

test.each([
  ["stranger", "host key"],
  ["jumped-by-stranger", "host key"],
  ["locked", "ssh-agent"],
])("ssh %s would prompt, and fails with what to do", async (ssh, advice) => {
  const result = await health([...redis.flags, "--ssh", ssh]);
  expect(result).toMatchObject({ code: "unavailable", hint: expect.stringContaining(advice) });
});

test("an address that the bastion cannot reach says so", async () => {
  const { error, hint } = await health(["--port", String(await freePort()), ...bastion.flags]);
  expect([error, hint]).toEqual([expect.stringContaining("through ssh"), expect.stringContaining("bastion")]);
});

test("TLS runs inside the tunnel, and is verified", async () => {
  const { ca, cert, key, config, client } = makeCertificates("DNS:localhost");
  const secure = await startRedis({ config, client });
  const flags = [...secure.flags, ...bastion.flags, "--ssl", "--ssl-ca", ca, "--ssl-cert", cert, "--ssl-key", key];
  expect((await health([...flags, "--host", "localhost"])).ping).toBe("PONG");
  expect((await health(flags)).hint).toContain("ssl-server-name");
  await secure.stop();
});

test("a lost tunnel and a restarted server are both reached again by the next call", async () => {
  const { call, close } = await connect([...redis.flags, ...bastion.flags], { env });
  await call("redis_health");
  process.kill(bastion.runs().at(-1).pid, "SIGKILL");
  expect((await call("redis_health")).ping).toBe("PONG");
  await redis.kill();
  await redis.start();
  expect((await call("redis_set_string", { key: "k", value: "v" })).ok).toBe(true);
  await close();
});

test.each(["SIGTERM", "SIGKILL"])("no port is opened, and every ssh ends with the process on %s", async (signal) => {
  const before = bastion.runs().length;
  const { call, pid } = await connect([...redis.flags, "--ssh", "jumped"], { env });
  await call("redis_set_string", { key: "k", value: "v" });
  const started = bastion.runs().slice(before);
  expect(started.filter(({ line }) => / -[LDR]/.test(line))).toEqual([]);
  const pids = started.flatMap((run) => [run.pid, ...childrenOf(run.pid)]);
  expect(pids.length).toBe(4);
  process.kill(pid, signal);
  await until(() => !pids.some(isRunning), "ssh to end");
});

test("a call from the shell leaves no ssh behind", async () => {
  const { code } = await runProduct(["call", "redis_health", "{}", ...redis.flags, ...bastion.flags], { env });
  expect(code).toBe(0);
  await until(() => !isRunning(bastion.runs().at(-1).pid), "ssh to end");
});

test("an announced address that is no address never reaches ssh", async () => {
  const marker = join(tempFolder(), "marker");
  for (const host of [`-oProxyCommand=touch ${marker}`, `$(touch ${marker})`, "/run/other.sock"]) {
    const [, port] = await startMockRedis(([name]) => (name === "SENTINEL" ? [host, "6379"] : undefined));
    const { error } = await health(["--nodes", `127.0.0.1:${port}`, "--sentinel-master", "main", ...bastion.flags]);
    expect(error).toContain("which is no address");
    expect(bastion.runs().at(-1).line).toContain(`-W [127.0.0.1]:${port} --`);
  }
  expect(existsSync(marker)).toBe(false);
});
