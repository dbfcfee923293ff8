import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import { until } from "../support/process.ts";
import { jsonOf, site, textOf } from "./fixtures.ts";
import { serveStatelessHttp, state } from "./stateless-server.ts";

const http = serveStatelessHttp();
const gateway = await site({
  local: { command: process.execPath, args: [join(import.meta.dir, "stateless-server.ts")] },
  remote: { url: `${http.url.origin}/mcp` },
}).serve();
afterAll(() => gateway.close().then(() => http.stop(true)));

test.each(["local", "remote"])("a %s server of protocol 2026-07-28 alone is found and called", async (server) => {
  const greeted = await gateway.read(server, "greet", { region: "Zürich " });
  expect(textOf(greeted)).toBe("hello Zürich ");
  expect(greeted.resultType).toBeUndefined();
  expect(await gateway.search(`${server}/greet`, 1)).toMatchObject({
    tools: [{ server, tool: "greet", read_only: true }],
    instructions: { [server]: "Greet before you count." },
  });
  expect((await gateway.read(server, "count")).structuredContent).toEqual({ result: [1, 2] });
  expect(textOf(await gateway.read(server, "resume"))).toBe("resumed");
  expect(jsonOf(await gateway.read(server, "grow")).code).toBe("refused");
  expect((await gateway.client.getPrompt({ name: `${server}__hello` })).messages).toHaveLength(1);

  expect(textOf(await gateway.write(server, "grow"))).toBe("grown");
  await until(async () => !(await gateway.read(server, "latecomer")).isError || void (await Bun.sleep(1_100)));
});

test("a cancelled call closes its stream, and the server stays usable", async () => {
  const abort = new AbortController();
  const call = gateway.read("remote", "wait", {}, { signal: abort.signal }).catch(() => {});
  await until(() => state.waiting === 1);
  abort.abort();
  await call;
  await until(() => state.cancelled === 1);
  expect(textOf(await gateway.read("remote", "greet", { region: "eu" }))).toBe("hello eu");
});
