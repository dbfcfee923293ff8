import { afterAll, expect, test } from "bun:test";
import { confirmed, startPostgres } from "../../support/postgres.ts";
import { startAdmin } from "../../support/postgres-admin.ts";
import { until } from "../../support/process.ts";

/** Known by its form. The others are known only by their names. */
const KEY = `ghp_${"hushA1b2C3d4".repeat(3)}`;
const server = await startPostgres();
await server.sql(`
  CREATE TABLE accounts (id int PRIMARY KEY, name text CHECK (name <> ''), password text DEFAULT 'hush-default',
    api_key varchar(40) UNIQUE, config jsonb, note text, secret bytea);
  INSERT INTO accounts SELECT n, 'ann', 'hush-pw', 'hush-key' || n, '{"smtp": {"password": "hush-json"}}', 'see ${KEY}',
    'hush-bytes' FROM generate_series(1, 3) n;
  CREATE TABLE meta (meta_key text, meta_value text); INSERT INTO meta VALUES ('smtp_password', 'hush-meta');
  CREATE VIEW partner AS SELECT id FROM accounts WHERE api_key = 'hush-view' OR password IN ('hush-a', 'hush-b');
  ANALYZE`);
const admin = startAdmin({ nodes: [server, server] });
const { call, stderr } = await server.product(["--access-mode", "unrestricted", ...admin.flags]);
const select = (sql) => call("execute_sql", { sql });
const write = (sql) => confirmed(call, "execute_write_sql", { sql });
afterAll(server.stop);

function expectMasked(result) {
  const text = JSON.stringify(result);
  expect(text).toContain("[masked:");
  expect(text).not.toMatch(new RegExp(`hush|${Buffer.from("hush").toHex()}`));
}

test.each([
  "SELECT * FROM accounts",
  "SELECT password AS p, a.api_key::text AS k, secret AS s FROM accounts a LIMIT 2",
  "SELECT q FROM (SELECT p AS q FROM (SELECT password AS p FROM accounts) a) b",
  "SELECT *, 1 FROM (SELECT coalesce(password, '') AS p FROM accounts) a",
  "SELECT config -> 'smtp' ->> 'password', config #>> '{smtp,password}', max(password) FROM accounts GROUP BY 1, 2",
  "SELECT name FROM accounts UNION ALL SELECT password FROM accounts",
  "SELECT string_agg(api_key, ', '), array_agg(password), json_agg(a) FROM accounts a",
  "SELECT a FROM accounts a",
  "SELECT array_agg(accounts), min(accounts::text) FROM public.accounts",
  "SELECT x FROM accounts a(i, n, x)",
  "WITH q(p) AS (SELECT password FROM accounts) SELECT p FROM q",
  "SELECT c FROM (SELECT * FROM accounts) q(a, b, c)",
  "SELECT v, column2 FROM accounts, LATERAL (VALUES (password, api_key)) x(v)",
  "SELECT n FROM (SELECT name AS n FROM accounts UNION SELECT password FROM accounts) q",
  "SELECT x, y FROM accounts, unnest(ARRAY[password]) x, jsonb_array_elements_text(jsonb_build_array(api_key)) e(y)",
  "SELECT k, v FROM accounts, jsonb_each_text(config -> 'smtp') e(k, v)",
  "SELECT concat(name, ' ', password), format('%s', api_key), ROW(id, password), greatest(password, '') FROM accounts",
  "SELECT json_build_object('p', password), jsonb_extract_path_text(config, 'smtp', 'password') FROM accounts",
  "SELECT * FROM (SELECT password::text, ARRAY[api_key], replace(password, 'x', '')::text FROM accounts) q",
  "SELECT password::int FROM accounts",
  "SELECT password::int[] FROM accounts",
  "SELECT password::jsonb FROM accounts",
  "SELECT id FROM accounts WHERE api_key::uuid IS NULL",
  "SELECT (config #>> '{smtp,password}')::date FROM accounts",
  "SELECT * FROM meta",
  "SELECT attname, most_common_vals, histogram_bounds FROM pg_stats WHERE attname IN ('password', 'api_key')",
  "EXPLAIN SELECT * FROM partner",
])("rows are masked: %s", async (sql) => expectMasked(await select(sql)));

test("what is only derived from a secret, or stands beside one, is shown", async () => {
  const sql = "SELECT id, name, length(password), password IS NULL, count(api_key) FROM accounts GROUP BY 1 ORDER BY 1";
  expect((await select(sql)).rows[0]).toEqual(["1", "ann", "7", "f", "1"]);
  const renamed = "WITH q(n, p) AS (SELECT name, password FROM accounts) SELECT n FROM q";
  expect((await select(renamed)).rows[0]).toEqual(["ann"]);
  expect((await select("SELECT name::int FROM accounts")).error).toContain('"ann"');
  const change = "UPDATE accounts SET password = DEFAULT, api_key = gen_random_uuid() WHERE password = lower(name)";
  const { preview } = await call("execute_write_sql", { sql: change });
  expect([preview.sql, preview.plan]).toEqual([change, expect.stringContaining("(password = lower(name))")]);
  const off = await server.product(["--mask", "off"]);
  expect((await off.call("execute_sql", { sql: "SELECT password FROM accounts" })).rows[0]).toEqual(["hush-pw"]);
});

test("a cell is masked before it is cut, wherever the cut falls", async () => {
  const [[cut]] = (await select("SELECT repeat('x', 50000)")).rows;
  for (const before of [5, 20, 35]) {
    const got = await select(
      `SELECT repeat('x', ${cut.length - before}) || ' ' || note || repeat(' x', 9000) FROM accounts`,
    );
    expect([got.value_truncated, JSON.stringify(got).includes("hush")]).toEqual([true, false]);
  }
});

test("plans, definitions, previews, returned rows and errors are masked", async () => {
  expectMasked(await call("explain_query", { sql: "TABLE partner" }));
  expectMasked(await call("get_object_details", { object_name: "partner" }));
  expectMasked(await call("get_object_details", { object_name: "accounts" }));
  expectMasked(await call("execute_write_sql", { sql: "DELETE FROM accounts WHERE id IN (TABLE partner)" }));
  expectMasked(await write("UPDATE accounts SET name = 'ann' RETURNING *, password AS p"));
  expectMasked(await write("INSERT INTO accounts (id, api_key) SELECT 9, max(api_key) FROM accounts"));
  expectMasked(await select("SELECT note::int FROM accounts"));
  expectMasked(await write("UPDATE accounts SET id = api_key::int"));
  expectMasked(await call("explain_query", { sql: "SELECT api_key::int FROM accounts", analyze: true }));
  const failing = await write("UPDATE accounts SET name = ''");
  expect([failing.sqlstate, JSON.stringify(failing).includes("hush")]).toEqual(["23514", false]);
  expect((await write("INSERT INTO accounts (id) VALUES (1)")).error).toContain("Key (id)=(1)");
  expect(stderr()).not.toContain("hush");
});

test("other sessions' statements are masked in findings, statistics and the log", async () => {
  const [holder, waiter] = [await server.session(), await server.session()];
  await holder("BEGIN");
  await holder("INSERT INTO accounts (id, name, api_key) VALUES (7, 'a, b', 'hush-live'), (8, lower('C'), 'hush-too')");
  // The cut at 300 bytes falls inside the key.
  const waiting = waiter(`INSERT INTO accounts (id, note) VALUES (7, '${"x".repeat(235)} ${KEY}')`).catch(() => {});
  const locks = () => call("diagnose", { checks: ["locks"] });
  await until(async () => (await locks()).findings.length > 0);
  expectMasked(await locks());
  expectMasked(await select(`SELECT query FROM pg_stat_activity WHERE pid IN (${holder.pid}, ${waiter.pid})`));
  await holder("COMMIT");
  await waiting;
  await holder("INSERT INTO accounts (id, api_key) VALUES (10, 'hush-live')").catch(() => {});
  await until(() => server.log().includes("VALUES (10,"));
  expectMasked(await call("read_node_log"));
  expect((await call("read_node_log", { pattern: "hush" })).lines).toEqual([]);
  await holder(`CREATE VIEW keyed AS SELECT '${KEY}'`);
  expectMasked(await call("get_top_queries", { sort_by: "total_time", limit: 100 }));
  await Promise.all([holder.end(), waiter.end()]);
});

test("a mask is never stored, in any spelling that a read returns", async () => {
  const [[mask]] = (await select("SELECT password FROM accounts WHERE id = 1")).rows;
  const bytes = Buffer.from(mask);
  for (const value of [
    `'${mask}'`,
    `$$a ${mask}$$`,
    `'\\x${bytes.toHex()}'`,
    `decode('${bytes.toBase64()}', 'base64')`,
  ]) {
    const sql = `UPDATE accounts SET secret = ${value}`;
    expect([sql, (await call("execute_write_sql", { sql })).code]).toEqual([sql, "refused"]);
    expect((await call("preview_write", { tool: "execute_write_sql", arguments: { sql } })).code).toBe("refused");
  }
  expect((await call("reveal_secret", { mask })).text).toBe("hush-pw");
});
