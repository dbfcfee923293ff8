import { afterAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempFolder } from "../../support/process.ts";
import { startRedis } from "../../support/redis.ts";
import { connectHttp, startHttp, TOKEN } from "./support.ts";

const redis = await startRedis();
const file = join(tempFolder(), "redis.yml");
const other = `environments:\n  other:\n    redis: { port: ${redis.port}, database: 1 }\n`;
writeFileSync(file, `redis: { port: ${redis.port} }\n${other}`);
const server = await startHttp(["--config", file, "--log-level", "DEBUG"]);
const [ann, bob] = await Promise.all([connectHttp(server.url), connectHttp(server.url)]);
afterAll(() => Promise.all([ann.close(), bob.close(), redis.stop()]));

test("undoing the write of another live client asks first", async () => {
  await redis.client.set("owner", "before");
  const { undo_id } = await ann.call("redis_set_string", { key: "owner", value: "after", environment: "default" });
  const asked = await bob.call("redis_undo", { undo_id, environment: "default" });
  expect(asked).toMatchObject({ code: "confirmation_required", error: expect.stringContaining("another session") });
  expect((await bob.call("redis_undo")).records).toMatchObject([{ undo_id, this_session: false }]);
  expect(await redis.client.get("owner")).toBe("after");
  expect((await ann.call("redis_undo", { undo_id, environment: "default" })).ok).toBe(true);
  expect(await redis.client.get("owner")).toBe("before");
});

test("a confirmation token belongs to the client that saw the preview", async () => {
  await redis.client.set("doomed", "1");
  const { confirmation_token } = await ann.call("preview_write", {
    tool: "redis_delete_key",
    arguments: { key: "doomed" },
  });
  expect((await bob.call("redis_delete_key", { key: "doomed", confirmation_token })).code).toBe("refused");
  expect(await redis.client.exists("doomed")).toBe(1);
  expect((await ann.call("redis_delete_key", { key: "doomed", confirmation_token })).ok).toBe(true);
});

test("a switch of environment moves one client only", async () => {
  await redis.client.multi().select(1).set("where", "other").select(0).set("where", "default").exec();
  await ann.call("use_connection", { environment: "other" });
  const callers = Array.from({ length: 50 }, (_, at) => (at % 2 ? ann : bob));
  const results = await Promise.all(callers.map((each) => each.call("redis_get_value", { key: "where" })));
  expect(results.map((result) => result.value)).toEqual(callers.map((each) => (each === ann ? "other" : "default")));
});

test("SIGTERM ends the process although streams are open, and its log holds no token or session id", async () => {
  server.process.kill("SIGTERM");
  expect(await server.process.exited).toBe(0);
  expect(server.stderr()).not.toContain(TOKEN);
  expect(server.stderr()).not.toContain(ann.transport.sessionId);
});
