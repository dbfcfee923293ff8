import { expect, test } from "bun:test";
import { until } from "../support/process.ts";
import { jsonOf, scripted, site, tool } from "./fixtures.ts";

test("a server that installs itself for 25 s is waited for, with progress, and never stopped", async () => {
  const [indexed, called] = [0, 1].map(() => scripted({ tools: [tool("rent")], startMs: 25_000 }));
  const indexing = site({ shop: indexed }).run("index");
  const gateway = await site({ shop: called }).serve();
  expect(jsonOf(await gateway.read("shop", "rent"))).toMatchObject({
    code: "unavailable",
    error: expect.stringContaining("still starting"),
  });
  await until(async () => !(await gateway.read("shop", "rent")).isError, "the server", 60_000);
  expect(called.received("start")).toHaveLength(1);
  await gateway.close();
  expect(await indexing).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Still waiting for shop.*shop: 1 tool/s),
  });
});
