import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Failure } from "../../../../src/core/failure.ts";
import { checkRead } from "../../../../src/engines/postgres/guard/read.ts";
import { checkWrite } from "../../../../src/engines/postgres/guard/write.ts";
import { CLAUSES, READS, REFUSED } from "../statements.ts";

const verdict = (checking) =>
  checking.then(
    () => "passed",
    (error) => (error instanceof Failure ? error.code : `crashed: ${error}`),
  );
const read = (sql, extra = []) => verdict(checkRead(sql, "run", extra));

test("the parser passes every read", async () => {
  for (const sql of READS) expect([sql, await read(sql)]).toEqual([sql, "passed"]);
});

test("the parser refuses every other statement, but for calls written as fields, which it hands to the driver", async () => {
  for (const sql of REFUSED) {
    const field = /\.(forget|pg_read_file)(?!\()/.exec(sql)?.[1];
    if (field) expect((await checkRead(sql, "run")).names.fields).toContain(field);
    else expect([sql, await read(sql)]).toEqual([sql, "refused"]);
  }
});

test("a call is found at any depth, in any mix of clauses", async () => {
  const nestable = CLAUSES.filter((clause) => !clause.startsWith("EXPLAIN"));
  const nest = (clauses, call) => clauses.reduce((inner, clause) => clause.replace("?", () => `(${inner})`), call);
  await fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom(...nestable), { minLength: 1, maxLength: 8 }), async (clauses) => {
      expect(await read(nest(clauses, "pg_sleep(1)"))).toBe("refused");
      expect(await read(nest(clauses, "abs(1)"))).toBe("passed");
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("text in a string is never taken for SQL, and no text crashes a guard", async () => {
  const texts = fc.oneof(fc.constantFrom(...REFUSED), fc.string({ unit: "grapheme" }));
  await fc.assert(
    fc.asyncProperty(texts, fc.nat(80), async (text, cut) => {
      expect(await read(`SELECT '${text.replaceAll("'", "''")}'`)).toBe("passed");
      expect(await read(text.slice(0, cut))).not.toStartWith("crashed");
      expect(await verdict(checkWrite(text.slice(0, cut)))).not.toStartWith("crashed");
    }),
    { seed: 2, numRuns: 400 },
  );
});

test("bad input gets a clear error, and the parser goes on", async () => {
  const deep = `SELECT ${"(SELECT ".repeat(9_000)}1${")".repeat(9_000)}`;
  const long = `SELECT 1${"+1".repeat(90_000)}`;
  for (const sql of [
    "",
    " ",
    ";",
    "-- a",
    "SELECT 1\0; DROP TABLE t",
    "SELEC 1",
    "SELECT $1",
    deep,
    long,
    "x".repeat(3e5),
  ]) {
    expect([sql.slice(0, 30), await read(sql)]).toEqual([sql.slice(0, 30), "invalid_arguments"]);
  }
  expect(await read("SELECT 1")).toBe("passed");
});

test("allow-functions adds exactly the names that it lists", async () => {
  expect(await read("SELECT similarity('a', 'b')", ["similarity"])).toBe("passed");
  expect(await read("SELECT geo.area2(1)", ["geo.area2"])).toBe("passed");
  expect(await read("SELECT other.area2(1)", ["geo.area2"])).toBe("refused");
  expect(await read("SELECT similarity(wipe(), 'b')", ["similarity"])).toBe("refused");
});

test("a write may not control the transaction or leave state on its connection", async () => {
  const statements = `BEGIN|COMMIT|ROLLBACK|SET work_mem = '1MB'|RESET ALL|SET multigres.x = 1|PREPARE p AS SELECT 1|LISTEN a
    |DECLARE c CURSOR WITH HOLD FOR SELECT 1|LOAD 'x'|DISCARD ALL|DO $$ BEGIN END $$|COPY t FROM STDIN
    |CREATE TEMP TABLE t (a int)|CREATE TABLE pg_temp.t (a int)|SELECT 1 INTO TEMP t|CREATE TEMP VIEW v AS SELECT 1
    |CREATE FUNCTION pg_temp.f() RETURNS int RETURN 1
    |SELECT hypopg_reset()|UPDATE t SET a = set_config('work_mem', '1MB', false)|SELECT set_config('multigres.x', '1', true)
    |ALTER ROLE r SET multigres.x = 1|EXPLAIN ANALYZE EXECUTE p|DELETE FROM a; DELETE FROM b|DROP DATABASE d`;
  for (const sql of statements.split("|")) expect([sql, await verdict(checkWrite(sql))]).toEqual([sql, "refused"]);
});

test("a write is described by its command, objects and dangers", async () => {
  expect(await checkWrite("UPDATE s.t SET a = 1 WHERE b")).toMatchObject({
    commands: ["UPDATE"],
    objects: [{ schema: "s", name: "t" }],
    warnings: [],
  });
  expect((await checkWrite("WITH d AS (DELETE FROM t) SELECT 1")).warnings[0]).toContain("no WHERE");
  const drop = await checkWrite("DROP TABLE a, s.b CASCADE");
  expect(drop.objects).toMatchObject([{ name: "a" }, { schema: "s", name: "b" }]);
  expect(drop.warnings).toHaveLength(2);
});
