import { expect, test } from "bun:test";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fill, fillShop, stuckBullQueue, stuckStream } from "../engines/redis/diagnosis/support.ts";
import { freePort, tempFolder } from "../support/process.ts";
import { runProduct } from "../support/product.ts";
import { startRedis } from "../support/redis.ts";

test("the report holds the map and the findings, stays inside the prefix, and replaces only itself", async () => {
  const redis = await startRedis();
  const cwd = tempFolder();
  const file = join(cwd, "redis-report.html");
  const report = (...args) => runProduct(["report", ...redis.flags, ...args], { cwd });
  expect((await report()).code).toBe(0);
  expect(readFileSync(file, "utf8")).toContain("No keys.");

  await fillShop(redis.client, 0.02);
  await fill(redis.client, 5, "r('SET', 'cache:<b>\"bold\"</b>:' .. i, string.rep('x', 50000))");
  const { code, stdout, stderr } = await report("--key-prefix", "cache:", "--max-reply-bytes", "2000");
  const page = readFileSync(file, "utf8");
  expect([code, stdout.trim().endsWith("redis-report.html")]).toEqual([0, true]);
  expect(stderr).toMatch(/Scanning \[[#-]+\] \d+% of 6,005 keys/);
  expect(page).toContain("<code>cache:product:&lt;n&gt;</code>");
  expect(page).toContain("1,800 keys of one pattern never expire");
  expect(page).toContain("cache:&lt;b&gt;&quot;bold&quot;&lt;/b&gt;:");
  expect(page).not.toMatch(/session:|<script|https?:|xxxx/);
  expect(statSync(file).mode & 0o077).toBe(0);
  await redis.stop();
});

test("a later report charts memory over time, and words its advice for a person", async () => {
  const redis = await startRedis({ config: ["maxmemory 12mb"] });
  const cwd = tempFolder();
  const report = async () => {
    await runProduct(["report", ...redis.flags, "--state-dir", join(cwd, "state")], { cwd });
    return readFileSync(join(cwd, "redis-report.html"), "utf8");
  };
  await Promise.all([stuckStream(redis.client), stuckBullQueue(redis.port)]);
  expect(await report()).toContain("This is the first run.");
  await fill(redis.client, 7_000, "r('SET', 'cache:<i>:' .. i, string.rep('x', 1000))");
  const page = await report();
  expect(page).toMatch(/<polygon class="series0" points="[\d., ]+"><title>cache:&lt;i&gt;:&lt;n&gt;</);
  expect(page).toMatch(/is full in \d+ (s|min)/);
  expect(page).toContain(`<code class="run">redis-cli -h 127.0.0.1 -p ${redis.port} `);
  expect(page).toContain("No worker is connected");
  expect(page.slice(page.indexOf("<body>"))).not.toMatch(/redis_[a-z]|evidence\.|the user/);
  await redis.stop();
});

test("bad arguments and a dead server give a cause, and no file is touched", async () => {
  const cwd = tempFolder();
  const flags = ["--port", String(await freePort())];
  writeFileSync(join(cwd, "notes.html"), "mine");
  const cases = [
    [["notes.html"], 2, "not an earlier report"],
    [["."], 2, "not an earlier report"],
    [["missing/report.html"], 2, "Cannot write"],
    [["--seconds", "soon"], 2, "--seconds"],
    [[], 1, "Cannot connect"],
  ];
  const results = await Promise.all(cases.map(([args]) => runProduct(["report", ...flags, ...args], { cwd })));
  expect(results).toMatchObject(cases.map(([, code, cause]) => ({ code, stderr: expect.stringContaining(cause) })));
  expect(readFileSync(join(cwd, "notes.html"), "utf8")).toBe("mine");
  expect(existsSync(join(cwd, "redis-report.html"))).toBe(false);
});
