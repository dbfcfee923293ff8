import { afterAll, beforeAll, beforeEach, expect, test } from "bun:test";
import { until } from "../support/process.ts";
import { connect, runProduct } from "../support/product.ts";
import { startRedis } from "../support/redis.ts";
import { settingsFile } from "../support/settings.ts";

const servers = {};
let flags;
const WRITE = { key: "k", value: "v" };
const holders = async () => {
  const found = await Promise.all(Object.values(servers).map(({ client }) => client.exists("k")));
  return Object.keys(servers).filter((_, at) => found[at]);
};

beforeAll(async () => {
  for (const name of ["default", "stage", "prod"]) servers[name] = await startRedis();
  const text = `redis: { port: ${servers.default.port} }
environments:
  stage: { redis: { port: ${servers.stage.port} } }
  prod: { production: true, redis: { port: ${servers.prod.port} } }`;
  flags = ["--config", settingsFile(text)];
});
beforeEach(() => Promise.all(Object.values(servers).map(({ client }) => client.flushall())));
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

test("every tool takes an environment for one call, and the list stays small", async () => {
  const { client, call } = await connect(flags);
  const { tools } = await client.listTools();
  expect(tools.filter(({ inputSchema }) => !inputSchema.properties.environment).map(({ name }) => name)).toEqual([
    "read_environments",
  ]);
  const asking = tools.filter(({ _meta }) => _meta?.["anthropic/requiresUserInteraction"]);
  expect(asking.map(({ name }) => name).sort()).toEqual(["reveal_secret", "use_connection"]);
  expect(await call("redis_set_string", { ...WRITE, environment: "stage" })).toMatchObject({ environment: "stage" });
  expect(await holders()).toEqual(["stage"]);
  expect(await call("redis_get_value", { key: "k" })).toMatchObject({ environment: "default", exists: false });
  expect((await call("redis_health", { environment: "nowhere" })).error).toContain("default, stage, prod");
  const alone = await (await connect(servers.default.flags)).client.listTools();
  expect(JSON.stringify(alone.tools)).not.toContain('"environment"');
  expect(Buffer.byteLength(JSON.stringify(alone.tools))).toBeLessThan(19_800);
});

test("until an environment is chosen, a write that names none asks first", async () => {
  const { call } = await connect(flags);
  const asked = await call("redis_set_string", WRITE);
  expect(asked).toMatchObject({ code: "confirmation_required", environment: "default" });
  expect(asked.error).toContain("would go to default");
  expect(await holders()).toEqual([]);
  const { confirmation_token } = asked;
  const elsewhere = await call("redis_set_string", { ...WRITE, confirmation_token, environment: "stage" });
  expect(elsewhere.error).toContain("given for the environment default");
  expect((await call("redis_set_string", { ...WRITE, confirmation_token })).ok).toBe(true);
  await call("use_connection", { environment: "stage" });
  expect((await call("redis_set_string", WRITE)).ok).toBe(true);
  expect(await holders()).toEqual(["default", "stage"]);
  expect((await runProduct(["call", "redis_set_string", '{"key":"new","value":"v"}', ...flags])).code).toBe(0);
});

test("an argument reaches production only once that is chosen, and its unlock holds nowhere else", async () => {
  const { call, stderr } = await connect(flags);
  const read = () => call("redis_get_value", { key: "k", environment: "prod" });
  const preview = (args) => call("preview_write", { tool: "redis_set_string", arguments: args });
  expect(await read()).toMatchObject({ code: "refused", hint: expect.stringContaining("use_connection") });
  expect((await preview({ ...WRITE, environment: "prod" })).code).toBe("refused");
  await call("use_connection", { environment: "prod" });
  expect(await read()).toMatchObject({ ok: true, environment: "prod" });
  const locked = await preview(WRITE);
  expect([locked.ok, locked.confirmation_token, locked.preview.changes.length]).toEqual([true, undefined, 1]);
  expect((await call("redis_set_string", WRITE)).code).toBe("refused");
  expect((await call("redis_set_string", { ...WRITE, environment: "stage" })).ok).toBe(true);
  await call("use_connection", { environment: "prod", allowProdWrites: true });
  await call("use_connection", { environment: "stage" });
  expect((await read()).code).toBe("refused");
  expect(await holders()).toEqual(["stage"]);

  const switches = () =>
    stderr()
      .split("\n")
      .filter((line) => line.includes('"approval"'))
      .map(JSON.parse);
  await until(() => switches().length === 3);
  expect(switches()[1]).toMatchObject({ environment: "prod", arguments: { allowProdWrites: true }, outcome: "ok" });
  const started = await connect([...flags, "--environment", "prod"]);
  expect((await started.call("redis_health", { environment: "prod" })).ok).toBe(true);
});

test("a cursor holds for one environment", async () => {
  const { call } = await connect(flags);
  for (const { client } of Object.values(servers)) await client.rpush("k", 1, 2, 3);
  const { next_cursor: cursor } = await call("redis_get_value", { key: "k", count: 1, environment: "stage" });
  expect((await call("redis_get_value", { key: "k", count: 1, cursor })).code).toBe("invalid_arguments");
  expect((await call("redis_get_value", { key: "k", count: 1, cursor, environment: "stage" })).ok).toBe(true);
});

test("open previews hold a bounded amount together, and the largest give way first", async () => {
  const { call } = await connect([...servers.default.flags, "--confirm-all-writes"]);
  const small = (await call("redis_set_string", WRITE)).confirmation_token;
  const large = { key: "list", values: Array(900).fill("x".repeat(4_000)) };
  const tokens = [];
  for (let count = 0; count < 6; count++) tokens.push((await call("redis_set_list", large)).confirmation_token);
  expect((await call("redis_set_list", { ...large, confirmation_token: tokens[0] })).error).toContain("16 MB");
  expect((await call("redis_set_list", { ...large, confirmation_token: tokens[5] })).ok).toBe(true);
  expect((await call("redis_set_string", { ...WRITE, confirmation_token: small })).ok).toBe(true);
});
