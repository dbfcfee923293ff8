import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import { READ_FUNCTIONS } from "../../../../src/engines/postgres/guard/functions.ts";
import { startPostgres } from "../../../support/postgres.ts";
import { mustRun, tempFolder } from "../../../support/process.ts";
import { CHANGES, FIXTURE, READS, REFUSED } from "../statements.ts";

const server = await startPostgres({ config: ["log_statement = all"] });
await server.sql(FIXTURE);
const { call } = await server.product();
afterAll(server.stop);

const state = () =>
  server.sql(`SELECT (SELECT json_agg(u) FROM users u) AS users, (SELECT json_agg(o) FROM orders o) AS orders,
    (SELECT count(*) FROM pg_attribute) AS columns, (SELECT is_called FROM tickets)`);

test("as a superuser, no statement that writes, locks, reads files or changes settings reaches the server", async () => {
  expect(new Set(REFUSED).size).toBeGreaterThanOrEqual(150);
  for (const text of REFUSED) {
    const sql = `/* must not arrive */ ${text}`;
    const answers = [
      await call("execute_sql", { sql }),
      await call("explain_query", { sql, analyze: true }),
      await call("analyze_query_indexes", { queries: [sql] }),
    ];
    expect([text, ...answers.map(({ code }) => code)]).toEqual([text, "refused", "refused", "refused"]);
  }
  await call("execute_sql", { sql: "SELECT 'must arrive'" });
  await Bun.sleep(100);
  expect(server.log()).toContain("must arrive");
  expect(server.log()).not.toContain("must not arrive");
});

test("ordinary reads all run", async () => {
  expect(new Set(READS).size).toBeGreaterThanOrEqual(150);
  for (const sql of READS) expect([sql, (await call("execute_sql", { sql })).error]).toEqual([sql, undefined]);
});

test("built-ins that the server marks as pure run, and look-alikes do not", async () => {
  const select = (expression) => call("execute_sql", { sql: `SELECT ${expression}` });
  const pure = `tsquery('a'), jsonb_concat('{}', '{}'), pg_control_checkpoint(), int4pl(1, 2), pg_catalog.textcat('a', 'b'),
    pg_stat_get_db_xact_commit(1), float8send(1), cash_words('1'), pg_get_function_sqlbody(1), booleq(true, true)`;
  expect((await select(pure)).error).toBeUndefined();
  await server.sql(`CREATE FUNCTION pg_catalog.added() RETURNS int IMMUTABLE RETURN 1;
    CREATE FUNCTION public.int8pl(text) RETURNS int IMMUTABLE RETURN 1`);
  const fresh = await server.product();
  for (const other of ["added()", "int8pl('a')", "pg_current_xact_id()", "table_to_xml('users', true, true, '')"]) {
    expect([other, (await fresh.call("execute_sql", { sql: `SELECT ${other}` })).code]).toEqual([other, "refused"]);
  }
});

test("in a binary built without the parser's check, the read-only transaction alone stops the changes", async () => {
  const binary = join(tempFolder("unguarded"), "mcp-redis");
  mustRun([process.execPath, join(import.meta.dir, "build-unguarded.ts"), binary]);
  const unguarded = await server.product([], server.url(), { command: [binary] });
  expect((await unguarded.call("execute_sql", { sql: "SELECT pg_sleep(0)" })).ok).toBe(true);

  const before = await state();
  for (const sql of CHANGES) {
    const { sqlstate } = await unguarded.call("execute_sql", { sql });
    // 25006 is the read-only transaction. Several statements do not even pass the extended protocol.
    expect([sql, sqlstate]).toEqual([sql, /^\w+( 1)?;/.test(sql) ? "42601" : "25006"]);
  }
  // The connection itself is read-only, and has been given no other default.
  await unguarded.call("execute_sql", { sql: "SET default_transaction_read_only = off" });
  expect((await unguarded.call("execute_sql", { sql: "SHOW default_transaction_read_only" })).rows).toEqual([["on"]]);
  expect(await state()).toEqual(before);
});

test("a write or a lock inside a view's body is stopped or undone", async () => {
  await server.sql("CREATE VIEW wiping AS SELECT wipe(); CREATE VIEW locking AS SELECT pg_advisory_lock(7)::text");
  expect(await call("execute_sql", { sql: "TABLE wiping" })).toMatchObject({ code: "refused", sqlstate: "25006" });
  expect((await call("execute_sql", { sql: "TABLE locking" })).ok).toBe(true);
  const failing = "SELECT 1 / (length(l::text) - length(l::text)) FROM locking l";
  expect((await call("execute_sql", { sql: failing })).sqlstate).toBe("22012");
  expect(await server.sql("SELECT FROM pg_locks WHERE locktype = 'advisory'")).toEqual([]);
});

test("an allowed name that also exists outside pg_catalog is refused, unless an extension owns it", async () => {
  await server.sql("CREATE FUNCTION public.initcap(int) RETURNS int RETURN 1; CREATE EXTENSION citext");
  expect((await call("execute_sql", { sql: "SELECT initcap(1)" })).code).toBe("refused");
  expect((await call("execute_sql", { sql: "SELECT pg_catalog.initcap('a')" })).rows).toEqual([["A"]]);
  expect((await call("execute_sql", { sql: "SELECT max(id) FROM users" })).rows).toEqual([["20"]]);
});

test("the role's own string syntax does not apply", async () => {
  await server.sql(`CREATE ROLE odd LOGIN SUPERUSER PASSWORD '${new URL(server.url()).password}';
    ALTER ROLE odd SET standard_conforming_strings = off`);
  const odd = await server.product([], server.url("postgres", "odd"));
  const { rows } = await odd.call("execute_sql", { sql: String.raw`SELECT 'a\', ', wipe() --', count(*) FROM users` });
  expect(rows).toEqual([["a\\", ", wipe() --", "20"]]);
});

test("every volatile function on the allow-list is one that is known only to look", async () => {
  const volatile = await server.sql(
    "SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 11 AND provolatile = 'v' AND proname = ANY ($1)",
    [[...READ_FUNCTIONS]],
  );
  const looks =
    /random|uuid|_size$|^pg_(current|last|is|get|partition|xact|control|ls|stat_get)_|_actual_version$|_pids$|^(clock_timestamp|timeofday)$/;
  const others = ["current_query", "pg_jit_available", "pg_notification_queue_usage", "pg_sequence_last_value"];
  others.push("pg_lock_status", "pg_prepared_xact", "pg_stat_have_stats", "txid_status");
  expect(volatile.map(({ proname }) => proname).filter((name) => !looks.test(name) && !others.includes(name))).toEqual(
    [],
  );
});
