import { afterAll, expect, test } from "bun:test";
import { confirmed, PASSWORD, startPostgres } from "../../../support/postgres.ts";

const server = await startPostgres();
await server.sql(`
  CREATE TABLE big AS SELECT generate_series(1, 1000) AS id; CREATE INDEX ON big (id);
  CREATE TABLE kid AS SELECT 1000 AS id FROM generate_series(1, 20000);
  CREATE TABLE parent (id int PRIMARY KEY, note text); CREATE VIEW parents AS TABLE parent;
  CREATE TABLE child (id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE grandchild (id int REFERENCES child ON DELETE SET NULL) PARTITION BY LIST (id);
  CREATE TABLE grandchild_rest PARTITION OF grandchild DEFAULT;
  CREATE TABLE watched (id int);
  CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
  CREATE TRIGGER watch AFTER DELETE ON watched EXECUTE FUNCTION watch();
  CREATE SCHEMA app; CREATE TABLE app.t AS SELECT 'app' AS home; CREATE TABLE public.t AS SELECT 'public' AS home;
  CREATE TABLE app.pg_am (); CREATE FUNCTION app.initcap(int) RETURNS int RETURN 1;
  CREATE ROLE appuser LOGIN SUPERUSER PASSWORD '${PASSWORD}'; ALTER ROLE appuser SET search_path = app, pg_catalog;
  ANALYZE`);
const product = await server.product(["--access-mode", "unrestricted"]);
const preview = async (sql, { call } = product) => (await call("execute_write_sql", { sql })).preview;
afterAll(server.stop);

test.each([
  ["DELETE FROM kid WHERE id = (SELECT max(id) FROM big)", "DELETE", 20_000],
  ["WITH m AS MATERIALIZED (SELECT 1) UPDATE kid SET id = (TABLE m) RETURNING id", "UPDATE", 20_000],
  ["WITH d AS (DELETE FROM kid) SELECT 1", "DELETE", 20_000],
  ["WITH d AS (DELETE FROM big RETURNING id) INSERT INTO kid TABLE d", "INSERT, DELETE", 2_000],
  ["DELETE FROM kid WHERE false", "DELETE", 0],
  ["INSERT INTO kid VALUES (1)", "INSERT", 1],
  ["INSERT INTO kid SELECT id FROM big", "INSERT", 1_000],
])("the estimate counts the rows that are written: %s", async (sql, command, estimated_rows) => {
  expect(await preview(sql)).toMatchObject({ command, estimated_rows, plan: expect.stringContaining("cost=") });
});

test("a change inside WITH is reported and audited as that change", async () => {
  const sql = "WITH d AS (DELETE FROM watched RETURNING id) SELECT count(*) FROM d";
  expect((await preview(sql)).objects).toEqual(["public.watched"]);
  const done = await confirmed(product.call, "execute_write_sql", { sql });
  expect([done.command, done.rows_affected]).toEqual(["DELETE", undefined]);
  expect(product.stderr()).toContain('"outcome":"ok","operations":["DELETE"]');
});

test("the tables that foreign keys reach are named", async () => {
  const reached = async (sql) => (await preview(sql)).also_changes?.map(({ table, via }) => `${table} ${via}`);
  const byDelete = ["public.child ON DELETE CASCADE", "public.grandchild ON DELETE SET NULL"];
  expect(await reached("DELETE FROM parent WHERE id = 1")).toEqual(byDelete);
  expect(await reached("DELETE FROM parents WHERE id = 1")).toEqual(byDelete);
  expect(await reached("MERGE INTO parent p USING big b ON p.id = b.id WHEN MATCHED THEN DELETE")).toEqual(byDelete);
  for (const sql of [
    "UPDATE parent SET id = 2",
    "INSERT INTO parent VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 2",
  ]) {
    expect(await reached(sql)).toEqual(["public.child ON UPDATE CASCADE"]);
  }
  expect(await reached("TRUNCATE parent CASCADE")).toEqual(["public.child CASCADE", "public.grandchild CASCADE"]);
  expect((await preview("UPDATE parent SET note = 'a' WHERE id = 1")).warnings).toEqual([]);
});

test.each([
  ["DROP OWNED BY appuser", "every object"],
  ["ALTER TABLE kid ALTER COLUMN id TYPE smallint", "round, cut or replace"],
  ["ALTER TABLE grandchild DETACH PARTITION grandchild_rest", "cannot describe"],
  ["ALTER SEQUENCE s RESTART", "cannot describe"],
  ["CALL tidy()", "cannot describe"],
  ["SELECT wipe()", "calls wipe"],
  ["CREATE OR REPLACE VIEW parents AS TABLE parent", "replaces"],
  ["DELETE FROM watched WHERE id = 1", "Triggers or rules run on public.watched"],
])("a loss or a blind spot has its warning: %s", async (sql, warning) => {
  expect((await preview(sql)).warnings).toEqual([expect.stringContaining(warning)]);
});

test("a name means one table in reads, previews and writes", async () => {
  const app = await server.product(["--access-mode", "unrestricted"], server.url("postgres", "appuser"));
  const select = (sql) => app.call("execute_sql", { sql });
  expect((await select("TABLE t")).rows).toEqual([["app"]]);
  expect((await app.call("get_object_details", { object_name: "t" })).schema).toBe("app");
  expect((await select("SELECT initcap(1)")).code).toBe("refused");
  expect((await select("SELECT amname FROM pg_am WHERE amname = 'btree'")).rows).toEqual([["btree"]]);
  for (const [sql, name] of [
    ["DELETE FROM t", "app.t"],
    ["DROP TABLE t", "app.t"],
    ["DROP TABLE pg_am", "pg_catalog.pg_am"],
    ["DROP TRIGGER x ON t", "app.t.x"],
    ["CREATE TABLE kid ()", "app.kid"],
  ]) {
    expect([sql, (await preview(sql, app)).objects]).toEqual([sql, [name]]);
  }

  // A write gets a new connection, which would otherwise have the new path.
  await server.sql("ALTER ROLE appuser SET search_path = public");
  for (const sql of ["DELETE FROM t", "CREATE TABLE kid ()"]) await confirmed(app.call, "execute_write_sql", { sql });
  expect(await server.sql("TABLE app.t UNION ALL TABLE public.t")).toEqual([{ home: "public" }]);
  expect(await server.sql("TABLE app.kid")).toEqual([]);
});

test.each([
  ["CREATE INDEX ON kid (id)", "blocks writes"],
  ["CREATE INDEX CONCURRENTLY ON kid (id)", "blocks no reads or writes"],
  ["ALTER TABLE kid ALTER id SET NOT NULL", "checks every row under a lock"],
  ["ALTER TABLE kid ADD at timestamptz DEFAULT clock_timestamp()", "rewrites"],
  ["ALTER TABLE kid ADD code text DEFAULT md5(random()::text)", "rewrites"],
  ["ALTER TABLE kid ADD n bigserial", "rewrites"],
  ["ALTER TABLE kid ADD n int GENERATED ALWAYS AS IDENTITY", "rewrites"],
  ["ALTER TABLE kid ADD n int GENERATED ALWAYS AS (id * 2) STORED", "rewrites"],
  ["ALTER TABLE kid ADD n information_schema.cardinal_number", "rewrites"],
  ["ALTER TABLE kid ADD n int UNIQUE", "reads the whole table"],
  ["ALTER TABLE kid ADD CHECK (id > 0)", "NOT VALID"],
  ["ALTER TABLE kid ADD FOREIGN KEY (id) REFERENCES parent", "both tables"],
  ["ALTER TABLE kid ADD PRIMARY KEY (id)", "builds an index"],
  ["ALTER TABLE kid SET UNLOGGED", "rewrites"],
  ["REINDEX TABLE kid", "block writes"],
  ["VACUUM (FULL) kid", "rewrites"],
  ["ALTER TABLE kid ADD at timestamptz NOT NULL DEFAULT now()", undefined],
  ["ALTER TABLE kid ADD CHECK (id > 0) NOT VALID", undefined],
  ["VACUUM (FULL false) kid", undefined],
])("a preview says what is locked or rewritten: %s", async (sql, warning) => {
  expect((await preview(sql)).warnings).toEqual(warning ? [expect.stringContaining(warning)] : []);
});
