import { afterAll, describe, expect, test } from "bun:test";
import { confirmed, PASSWORD, startPostgres } from "../../../support/postgres.ts";
import { startAdmin } from "../../../support/postgres-admin.ts";
import { until } from "../../../support/process.ts";

const server = await startPostgres({ config: ["autovacuum = off"] });
const { call } = await server.product(["--access-mode", "unrestricted"]);
const write = (sql, caller = call) => confirmed(caller, "execute_write_sql", { sql });
const count = async (from) => Number((await server.sql(`SELECT count(*) FROM ${from}`))[0].count);
afterAll(server.stop);

describe("a statement that changes far more rows than its preview showed", () => {
  const stale = `DROP TABLE IF EXISTS jobs, parts, owners;
    CREATE TABLE jobs AS SELECT n AS id, n AS kind FROM generate_series(1, 20000) n; ANALYZE jobs;
    UPDATE jobs SET kind = 0;
    CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1);
    CREATE TABLE parts (owner int REFERENCES owners ON DELETE CASCADE); INSERT INTO parts SELECT 1 FROM jobs;
    CREATE OR REPLACE FUNCTION is_old(int) RETURNS bool RETURN true;
    CREATE OR REPLACE PROCEDURE purge() LANGUAGE sql AS 'DELETE FROM jobs';
    CREATE OR REPLACE FUNCTION purged() RETURNS int LANGUAGE sql AS 'DELETE FROM jobs; SELECT 1';
    CREATE OR REPLACE VIEW purging AS SELECT purged()`;

  test.each([
    ["DELETE FROM jobs WHERE kind = 0", "jobs", 20_000],
    ["UPDATE jobs SET kind = 1 WHERE kind = 0 RETURNING id", "jobs WHERE kind = 0", 20_000],
    ["WITH gone AS (DELETE FROM jobs WHERE kind = 0) SELECT 1", "jobs", 20_000],
    ["DELETE FROM jobs WHERE is_old(id)", "jobs", 20_000],
    ["CALL purge()", "jobs", 20_000],
    ["SELECT purged()", "jobs", 20_000],
    ["TABLE purging", "jobs", 20_000],
    ["CREATE TABLE outcome AS SELECT purged()", "jobs", 20_001],
    ["DELETE FROM owners WHERE id = 1", "parts", 20_001],
  ])("is rolled back, and asks again with the count: %s", async (sql, rows, changed) => {
    await server.sql(stale);
    const again = await write(sql);
    expect(again).toMatchObject({ code: "confirmation_required", preview: { estimated_rows: changed } });
    expect(again.error).toContain(`changed ${changed} rows`);
    expect(again.preview.counted_rows[0].table).toBe(rows.split(" ")[0]);
    expect(await count(rows)).toBe(20_000);
    const { confirmation_token } = again;
    expect((await call("execute_write_sql", { sql, confirmation_token })).committed).toBe(true);
    expect(await count(rows)).toBe(0);
  });

  test.each(["TRUNCATE kept", "DROP TABLE kept"])("may be a procedure that runs %s", async (body) => {
    await server.sql(`DROP TABLE IF EXISTS kept; CREATE TABLE kept AS SELECT generate_series(1, 5000) n; ANALYZE kept;
      CREATE OR REPLACE PROCEDURE tidy() LANGUAGE plpgsql AS 'BEGIN ${body}; END'`);
    const again = await write("CALL tidy()");
    expect(again.preview.counted_rows).toMatchObject([{ table: "kept" }]);
    expect(await count("kept")).toBe(5_000);
    const { confirmation_token } = again;
    expect((await call("execute_write_sql", { sql: "CALL tidy()", confirmation_token })).committed).toBe(true);
  });

  test("is not one whose estimate was a little off", async () => {
    await server.sql(stale);
    expect((await write("DELETE FROM jobs WHERE kind = 0 AND id <= 60")).rows_affected).toBe(60);
    expect((await write("DELETE FROM jobs")).rows_affected).toBe(19_940);
    await server.sql("INSERT INTO jobs SELECT generate_series(1, 7)");
    expect((await write("SELECT purged()")).rows_affected).toBe(7);
  });
});

describe("maintenance", async () => {
  await server.sql(`CREATE TABLE big AS SELECT n, n % 2 AS half FROM generate_series(1, 1000) n;
    CREATE ROLE guest LOGIN PASSWORD '${PASSWORD}'`);
  const isValid = async (index) =>
    (await server.sql("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)", [index]))[0]?.indisvalid;

  test("what we advise runs after a preview, and not before", async () => {
    const sql = "CREATE INDEX CONCURRENTLY by_n ON big (n)";
    expect((await call("execute_write_sql", { sql })).preview.objects).toEqual(["public.big"]);
    expect(await isValid("by_n")).toBeUndefined();
    expect(await write(sql)).toMatchObject({ committed: true, command: "CREATE INDEX" });
    expect(await isValid("by_n")).toBe(true);
    for (const more of ["REINDEX INDEX CONCURRENTLY by_n", "VACUUM (ANALYZE, FREEZE) big", "VACUUM FULL big"]) {
      expect([more, (await write(more)).committed]).toEqual([more, true]);
    }
    expect(await count("pg_stat_user_tables WHERE relname = 'big' AND vacuum_count = 1")).toBe(1);
  });

  test("a failed build says what it left, and that can be removed", async () => {
    const failed = await write("CREATE UNIQUE INDEX CONCURRENTLY broken ON big (half)");
    expect(failed).toMatchObject({ sqlstate: "23505", hint: expect.stringContaining("invalid index") });
    await write("DROP INDEX CONCURRENTLY broken");
    expect(await isValid("broken")).toBeUndefined();
  });

  test("a table that VACUUM skipped is reported", async () => {
    const guest = await server.product(["--access-mode", "unrestricted"], server.url("postgres", "guest"));
    expect((await write("VACUUM big", guest.call)).warnings).toEqual([expect.stringContaining("skipping")]);
    await server.sql("ALTER ROLE guest SET search_path = other");
    expect((await write("VACUUM big", guest.call)).code).toBe("conflict");
  });

  test("a long build goes on, even after we have left, and a VACUUM FULL that waits is stopped", async () => {
    const hasty = await server.product(["--access-mode", "unrestricted", "--sql-timeout", "1s"]);
    const older = await server.session();
    await older("BEGIN; INSERT INTO big VALUES (0, 0)");
    expect((await write("VACUUM FULL big", hasty.call)).code).toBe("timeout");
    expect(await write("CREATE INDEX CONCURRENTLY slow ON big (half)", hasty.call)).toMatchObject({ running: true });
    const { findings } = await call("diagnose", { checks: ["index_health"] });
    expect(findings.map(({ evidence }) => evidence.cases[0])).toMatchObject([{ waiting_for_pid: older.pid }]);
    await hasty.close();
    await older.end();
    await until(() => isValid("slow"), "the index");
  });
});

test("no hint or description names a write tool that is hidden", async () => {
  await server.sql(`CREATE TABLE wide AS SELECT generate_series(1, 30000) AS n; ANALYZE wide;
    CREATE SEQUENCE counter; CREATE VIEW counting AS SELECT nextval('counter')`);
  const hints = async (caller) => [
    ...(await Promise.all(
      ["DROP TABLE wide", "SELECT 1 INTO t", "TABLE counting"].map((sql) => caller("execute_sql", { sql })),
    )),
    await caller("analyze_query_indexes", { queries: ["SELECT * FROM wide WHERE n = 1"] }),
  ];
  for (const answer of await hints(call)) expect(answer.hint ?? answer.next).toContain("execute_write_sql");
  for (const flags of [[], ["--access-mode", "unrestricted", "--read-only"]]) {
    const limited = await server.product([...flags, "--admin-url", startAdmin().url]);
    const said = JSON.stringify([await hints(limited.call), await limited.client.listTools()]);
    expect(said).not.toMatch(/execute_write_sql|create_backup|expire_backups|switch_primary|preview_write/);
  }
});
