import { afterAll, describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { confirmed, PASSWORD, startPostgres } from "../../../support/postgres.ts";
import { until } from "../../../support/process.ts";
import { runProduct } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { FIXTURE } from "../statements.ts";

const server = await startPostgres();
await server.sql(FIXTURE);
const product = await server.product(["--access-mode", "unrestricted"]);
const { call } = product;
const select = (sql) => call("execute_sql", { sql });
const write = (sql, caller = call) => confirmed(caller, "execute_write_sql", { sql });
const count = async (from) => Number((await server.sql(`SELECT count(*) FROM ${from}`))[0].count);
const running = () => count("pg_stat_activity WHERE application_name = 'mcp-redis' AND state <> 'idle'");
afterAll(server.stop);

describe("the catalogue", () => {
  test("lists schemas and objects of each type", async () => {
    expect((await call("list_schemas")).schemas[0]).toMatchObject({ name: "public", internal: false });
    const names = async (object_type) =>
      (await call("list_objects", { schema_name: "public", object_type })).objects.map(({ name }) => name);
    expect(await names("table")).toEqual(["orders", "users"]);
    expect(await names("view")).toEqual(expect.arrayContaining(["big_orders", "totals"]));
    expect(await names("sequence")).toContain("tickets");
    expect(await names("extension")).toContain("hypopg");
    expect((await call("list_objects", { schema_name: "nope" })).hint).toContain("list_schemas");
  });

  test("describes each type", async () => {
    const details = (object_name, object_type) => call("get_object_details", { object_name, object_type });
    const orders = await details("orders");
    expect(orders.columns[0]).toEqual({ name: "id", type: "integer", nullable: false, identity: "always" });
    expect(orders.columns[3]).toEqual({ name: "status", type: "text", nullable: true, default: "'new'::text" });
    expect(orders.constraints.map(({ definition }) => definition)).toContain("PRIMARY KEY (id)");
    expect(orders.indexes[0].name).toBe("orders_pkey");
    expect((await details("big_orders", "view")).definition).toContain("total > 100");
    expect((await details("tickets", "sequence")).max_value).toBe("9223372036854775807");
    expect((await details("hypopg", "extension")).schema).toBe("public");
    expect((await details("x'; DROP TABLE orders; --")).code).toBe("invalid_arguments");
  });

  test("shows sizes, triggers, partitions, enum values, policies and incoming keys", async () => {
    await server.sql(`CREATE SCHEMA shop; CREATE DOMAIN shop.moods AS mood[];
      CREATE TABLE shop.sales (id int PRIMARY KEY, felt shop.moods) PARTITION BY RANGE (id);
      CREATE TABLE shop.early PARTITION OF shop.sales FOR VALUES FROM (0) TO (500);
      CREATE TABLE shop.late PARTITION OF shop.sales DEFAULT;
      CREATE TABLE shop.refunds (sale int REFERENCES shop.sales ON DELETE CASCADE);
      CREATE TRIGGER same BEFORE UPDATE ON shop.sales FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
      CREATE POLICY few ON shop.sales FOR SELECT USING (id < 9); INSERT INTO shop.sales SELECT generate_series(1, 999)`);
    const details = (object_name) => call("get_object_details", { schema_name: "shop", object_name });
    const [sales, early, late] = await Promise.all(["sales", "early", "late"].map(details));
    expect(sales).toMatchObject({
      columns: [{ name: "id" }, { enum_values: ["sad", "ok", "happy"] }],
      partitions: [{ name: "shop.early", bound: "FOR VALUES FROM (0) TO (500)" }, { bound: "DEFAULT" }],
      triggers: [{ name: "same", definition: expect.stringContaining("BEFORE UPDATE") }],
      policies: [{ name: "few", command: "SELECT", roles: ["public"], using: "(id < 9)" }],
      referenced_by: [{ table: "shop.refunds", definition: expect.stringContaining("ON DELETE CASCADE") }],
      total_bytes: early.total_bytes + late.total_bytes,
      indexes: [{ bytes: sales.index_bytes }],
    });
    const [{ bytes }] = await server.sql("SELECT pg_total_relation_size('shop.early')::int AS bytes");
    expect([early.total_bytes, early.table_bytes + early.index_bytes]).toEqual([bytes, bytes]);
  });

  test("pages through a large schema, with no name missed", async () => {
    const names = Array.from({ length: 700 }, (_, at) => `A "long" name of a table ${at}`);
    const tables = names.map((name) => `CREATE TABLE "Big"."${name.replaceAll('"', '""')}" ()`);
    await server.sql(`CREATE SCHEMA "Big"; ${tables.join(";")}`);
    const seen = [];
    let page = {};
    do {
      page = await call("list_objects", { schema_name: "Big", cursor: page.next_cursor });
      seen.push(...page.objects.map(({ name }) => name));
      expect(page.objects.length).toBeLessThan(700);
    } while (!page.finished);
    expect(seen).toEqual(names.toSorted());
  });
});

describe("execute_sql", () => {
  test("gives exact text, nulls, and columns that share a name", async () => {
    const got = await select(String.raw`SELECT 9007199254740993 AS a, 1.10 AS a, NULL, '', '\x00ff'::bytea, '😀',
      '{"n": 12345678901234567890}'::jsonb, timestamptz '2025-01-01 00:00:00.123456Z', true`);
    expect(got.columns.slice(0, 2)).toEqual(["a", "a"]);
    const [json, time] = ['{"n": 12345678901234567890}', "2025-01-01 00:00:00.123456+00"];
    expect(got.rows).toEqual([["9007199254740993", "1.10", null, "", "\\x00ff", "😀", json, time, "t"]]);
    expect(got).toMatchObject({ finished: true, settings: { lock_timeout: "2s", session_statement_timeout: "0" } });
  });

  test("returns the first of ten million rows in under 200 MB, and marks the cut", async () => {
    const fresh = await server.product();
    const got = await fresh.call("execute_sql", { sql: "SELECT generate_series(1, 10000000), md5(random()::text)" });
    expect(got).toMatchObject({ finished: false, degraded: true });
    expect(got.rows.map(([n]) => Number(n))).toEqual(Array.from({ length: got.row_count }, (_, at) => at + 1));
    expect(JSON.stringify(got).length).toBeWithin(19_000, 20_001);
    expect(Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${fresh.pid}/status`, "utf8"))[1])).toBeLessThan(200_000);
  });

  test("says finished only when no row is left out", async () => {
    for (const rows of [0, 99, 100, 101, 1_500]) {
      expect(await select(`SELECT generate_series(1, ${rows})`)).toMatchObject({ row_count: rows, finished: true });
    }
  });

  test("cuts a long value between characters, and refuses a huge row", async () => {
    const got = await select("SELECT 'id', repeat('😀', 100000)");
    expect(got.rows[0]).toEqual(["id", expect.stringMatching(/^😀{4000,}$/u)]);
    expect(got).toMatchObject({ value_truncated: true, cut_values: [{ column: 1, value_original_length: 100_000 }] });
    expect(got.cut_at).toBeUndefined();
    expect((await select("SELECT repeat('x', 40000000)")).error).toContain("16 MB");
    expect((await select("SELECT repeat('x', 1000000) FROM generate_series(1, 500)")).finished).toBe(false);
    expect((await select("SELECT 1")).rows).toEqual([["1"]]);
  });

  test("masks the password in rows and errors", async () => {
    expect(await select(`SELECT 'a ${PASSWORD}'`)).toMatchObject({ rows: [["a ***"]], redacted: true });
    expect((await select(`SELECT '${PASSWORD}'::int`)).error).toContain('"***"');
    const wrong = await server.product([], server.url().replace(PASSWORD, "Wrong-Password-1"));
    const refusal = await wrong.call("list_schemas");
    expect(refusal).toMatchObject({ code: "unavailable", error: expect.stringContaining("authentication failed") });
    expect(JSON.stringify(refusal) + wrong.stderr()).not.toContain("Wrong-Password-1");
  });

  const endless = "WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r";

  test("stops at the timeout, at a lock, and when the client cancels", async () => {
    const hasty = await server.product(["--sql-timeout", "200ms"]);
    expect(await hasty.call("execute_sql", { sql: endless })).toMatchObject({ code: "timeout", sqlstate: "57014" });

    const other = await server.session();
    await other("BEGIN; LOCK users");
    expect(await select("TABLE users")).toMatchObject({ code: "timeout", sqlstate: "55P03" });
    await other.end();

    const abort = new AbortController();
    const pending = call("execute_sql", { sql: endless }, { signal: abort.signal }).catch(() => {});
    await until(() => count("pg_stat_activity WHERE state = 'active' AND query LIKE 'WITH RECURSIVE%'"));
    abort.abort();
    await pending;
    await until(async () => (await running()) === 0, "the statement to stop", 5_000);
  });

  test("leaves no statement running when the process ends", async () => {
    const leaving = await server.product();
    leaving.call("execute_sql", { sql: endless }).catch(() => {});
    await until(() => count("pg_stat_activity WHERE state = 'active' AND query LIKE 'WITH RECURSIVE%'"));
    process.kill(leaving.pid, "SIGTERM");
    await until(async () => (await running()) === 0, "the statement to stop", 5_000);
  });

  test("keeps concurrent calls apart, and outlives its connections", async () => {
    const many = () => Promise.all(Array.from({ length: 60 }, (_, n) => select(`SELECT 60 / ${n % 7}, ${n}`)));
    for (let round = 0; round < 2; round++) {
      const answers = (await many()).map(({ rows, sqlstate }) => sqlstate ?? rows[0][1]);
      expect(answers).toEqual(answers.map((_, n) => (n % 7 === 0 ? "22012" : String(n))));
      await server.sql(
        "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE application_name = 'mcp-redis'",
      );
    }
  });

  test("runs from the command line", async () => {
    const env = { ENGINES: "postgres", DATABASE_URI: server.url() };
    const { stdout } = await runProduct(["call", "execute_sql", '{"sql":"SELECT 2"}'], { env });
    expect(JSON.parse(stdout).rows).toEqual([["2"]]);
    const check = await runProduct(["check"], { env });
    expect([check.code, check.stdout.includes(PASSWORD)]).toEqual([0, false]);
  });
});

describe("execute_write_sql", () => {
  test("previews without running, commits with the token, and audits no values", async () => {
    await server.sql("ANALYZE orders");
    const sql = "UPDATE orders SET status = 'private-value' RETURNING id";
    const first = await call("execute_write_sql", { sql });
    expect(first.preview).toMatchObject({ command: "UPDATE", objects: ["public.orders"], estimated_rows: 100 });
    expect(first.preview.warnings[0]).toContain("no WHERE");
    expect(await count("orders WHERE status <> 'new'")).toBe(0);

    const { confirmation_token } = first;
    expect((await call("execute_write_sql", { sql: "DELETE FROM orders", confirmation_token })).code).toBe("refused");
    const done = await call("execute_write_sql", { sql, confirmation_token });
    expect(done).toMatchObject({ committed: true, command: "UPDATE", rows_affected: 100, row_count: 100 });
    expect(await count("orders WHERE status <> 'new'")).toBe(100);
    expect((await call("execute_write_sql", { sql, confirmation_token })).error).toContain("already used");
    expect(product.stderr()).toContain('"outcome":"ok","operations":["UPDATE"],"keys":["orders"]');
    expect(product.stderr()).not.toContain("private-value");
  });

  test("a preview moves no sequence and calls no function", async () => {
    for (const sql of ["INSERT INTO orders (total) VALUES (nextval('tickets'))", "SELECT wipe()", "CALL tidy()"]) {
      expect((await call("preview_write", { tool: "execute_write_sql", arguments: { sql } })).preview.sql).toBe(sql);
    }
    expect([await count("orders"), await count("tickets WHERE is_called")]).toEqual([100, 0]);
  });

  test("runs a statement to its end when its rows pass the limit", async () => {
    expect((await write("CREATE TABLE many (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")).command).toBe(
      "CREATE TABLE",
    );
    const done = await write("INSERT INTO many SELECT generate_series(1, 50000) RETURNING n");
    expect(done).toMatchObject({ command: "INSERT", rows_affected: 50_000, finished: false });
    expect((await write("INSERT INTO many VALUES (0), (1)")).sqlstate).toBe("23505");
    expect(await count("many")).toBe(50_000);
  });

  test("production is locked until use_connection opens it", async () => {
    const production = await server.product(["--access-mode", "unrestricted", "--production"]);
    const sql = "DELETE FROM many WHERE n = 1";
    expect((await production.call("execute_write_sql", { sql })).error).toContain("locked");
    await production.call("use_connection", { allowProdWrites: true });
    expect(await write(sql, production.call)).toMatchObject({ rows_affected: 1, production: expect.any(String) });
  });

  test("a lost answer to COMMIT is outcome_unknown, and the statement is not sent again", async () => {
    const proxy = await startProxy(server.port, {
      onReply: (chunk, link) => (chunk.includes("COMMIT\0") ? link.cut() : link.client.write(chunk)),
    });
    const address = server.url("postgres", "postgres", proxy.port);
    const lossy = await server.product(["--access-mode", "unrestricted"], address);
    expect((await write("INSERT INTO users (name) VALUES ('once')", lossy.call)).code).toBe("outcome_unknown");
    expect(await count("users WHERE name = 'once'")).toBe(1);
  });
});
