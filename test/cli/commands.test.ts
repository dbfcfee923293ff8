import { expect, test } from "bun:test";
import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "../../build/compile.ts";
import { version } from "../../package.json";
import { freePort, tempFolder } from "../support/process.ts";
import { runProduct } from "../support/product.ts";
import { useRedis } from "../support/world.ts";

const world = useRedis();
const run = (args, options) => runProduct([...args, ...world.redis.flags], options);

test("--version and --help answer, and a mistake exits with 2", async () => {
  expect(await runProduct(["--version"])).toMatchObject({ code: 0, stdout: `mcp-redis ${version}\n` });
  expect((await runProduct(["--help"])).stdout).toContain("--key-prefix");
  const mistakes = [
    [["chek"], "check"],
    [["--prot", "1"], "--port"],
    [["--config", "/no/such.yml"], "does not exist"],
    [["call", "redis_helth"], "redis_health"],
  ];
  for (const [args, cause] of mistakes)
    expect(await runProduct(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});

test("check names each source, hides secrets, and fails with the fix", async () => {
  const good = await run(["check"], { env: { REDIS_PASSWORD: "top-secret", REDIS_READ_ONLY: "1" } });
  expect(good.stdout).toMatch(/redis.read-only +true +.*REDIS_READ_ONLY[\s\S]*connected/);
  expect([good.code, good.stdout.includes("top-secret")]).toEqual([0, false]);
  expect(await runProduct(["check", "--port", String(await freePort())])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Check that Redis runs"),
  });
});

test("call adds at once, and loses data only with --yes", async () => {
  const set = (value, ...flags) => run(["call", "redis_set_string", JSON.stringify({ key: "k", value }), ...flags]);
  expect((await set("first")).code).toBe(0);
  expect(await set("second")).toMatchObject({ code: 1, stdout: expect.stringContaining("--yes") });
  expect((await set("second", "--yes", "--production")).stdout).toContain("locked");
  expect(await world.client.get("k")).toBe("first");
  expect((await set("second", "--yes")).code).toBe(0);
  expect(JSON.parse((await run(["call", "redis_get_value", "-"], { stdin: '{"key":"k"}' })).stdout).value).toBe(
    "second",
  );
});

test("redis.yml is found next to the executable, through a symlink, and never in the working directory", async () => {
  const [home, project] = [tempFolder("home with spaces"), tempFolder("project")];
  const binary = join(home, "mcp-redis");
  if (process.env.MCP_REDIS_BINARY) copyFileSync(process.env.MCP_REDIS_BINARY, binary);
  else await compile(binary, { isQuick: true });
  symlinkSync(binary, join(project, "link"));
  writeFileSync(join(project, "redis.yml"), "redis: { read-only: true }");
  writeFileSync(join(project, ".env"), "REDIS_READ_ONLY=true");
  writeFileSync(join(project, "bunfig.toml"), 'preload = ["./preload.js"]');
  writeFileSync(join(project, "preload.js"), "process.exit(9)");
  async function source() {
    const { config_source, read_only } = JSON.parse(
      (await run(["call", "redis_health"], { cwd: project, command: [join(project, "link")] })).stdout,
    );
    expect(read_only).toBe(false);
    return config_source;
  }
  expect(await source()).toBe("built-in");
  mkdirSync(join(home, "config"));
  for (const path of [join(home, "config/redis.yml"), join(home, "redis.yml")]) {
    writeFileSync(path, "");
    expect(await source()).toEndWith(path);
  }
  rmSync(binary);
});
