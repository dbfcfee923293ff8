import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { postgres } from "../../../src/config/tables/postgres.ts";
import { deadDatabase, startAdmin } from "../../support/postgres-admin.ts";
import { tempFolder } from "../../support/process.ts";
import { connect, runProduct } from "../../support/product.ts";

const env = { ENGINES: "postgres", DATABASE_URI: deadDatabase() };
const { url } = startAdmin();

async function toolsWith(more, flags = []) {
  const { client, close } = await connect(flags, { env: { ...env, ...more } });
  const { tools } = await client.listTools();
  await close();
  return tools.filter(({ name }) => name !== "preview_write" && name !== "reveal_secret");
}

test("the mode and the admin address decide which tools exist", async () => {
  const [admin, writes] = [{ MULTIGRES_ADMIN_URL: url }, { MULTIGRES_MCP_ACCESS_MODE: "unrestricted" }];
  const lists = await Promise.all([{}, writes, admin, { ...admin, ...writes }].map((more) => toolsWith(more)));
  expect(lists.map(({ length }) => length)).toEqual([9, 10, 14, 19]);
  expect(lists[2].every(({ annotations }) => annotations.readOnlyHint)).toBe(true);
  expect(lists[3].filter(({ inputSchema }) => inputSchema.properties.confirmation_token)).toHaveLength(5);
  expect(JSON.stringify(lists[3])).not.toMatch(/anyOf|oneOf|allOf|\$ref|additionalProperties/);
  expect(await toolsWith({ ...admin, ...writes }, ["--read-only"])).toHaveLength(14);
});

test("a restricted environment refuses the write tools that another one offers", async () => {
  const file = join(tempFolder(), "redis.yml");
  const section = (mode) => ({ postgres: { url: env.DATABASE_URI, "access-mode": mode } });
  writeFileSync(file, JSON.stringify({ ...section("unrestricted"), environments: { live: section("restricted") } }));
  const { call } = await connect(["--engines", "postgres", "--config", file]);
  const write = () => call("execute_write_sql", { sql: "DROP TABLE t" });
  expect((await write()).code).toBe("confirmation_required");
  expect((await call("use_connection", { environment: "live" })).writes).toBe("read-only");
  expect((await write()).error).toContain("restricted mode");
});

test("the parser works with no server, and a dead server is unavailable", async () => {
  const { call } = await connect([], { env });
  expect((await call("execute_sql", { sql: "DROP TABLE t" })).code).toBe("refused");
  expect((await call("execute_sql", { sql: "SELECT 1" })).code).toBe("unavailable");
  expect((await call("diagnose", { node: "primary" })).hint).toContain("admin-url");
});

test("a wrong setting stops the start, and shows no password", async () => {
  const wrong = [
    { DATABASE_URI: "" },
    { DATABASE_URI: env.DATABASE_URI.replace("-Secret", "/Secret") },
    { MULTIGRES_MCP_ACCESS_MODE: "readonly" },
    { MULTIGRES_MCP_SQL_TIMEOUT: "25" },
    { MULTIGRES_NODE_HOST_MAP: "a:b" },
  ];
  for (const more of wrong) {
    const { code, stderr } = await runProduct([], { env: { ...env, ...more } });
    expect([more, code, stderr.includes("Secret")]).toEqual([more, 2, false]);
  }
});

test("durations take Go's and Postgres's spelling", () => {
  const spellings = ["25s", "1m30s", "500ms", "1.5s", "2 min"];
  expect(spellings.map(postgres["postgres.sql-timeout"].parse)).toEqual([25_000, 90_000, 500, 1_500, 120_000]);
});
