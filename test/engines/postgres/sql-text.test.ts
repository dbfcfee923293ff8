import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createMaskTable } from "../../../src/core/values/mask-table.ts";
import { Masks } from "../../../src/core/values/masks.ts";
import { parseOne } from "../../../src/engines/postgres/guard/tree.ts";
import { maskSql } from "../../../src/engines/postgres/masks/sql-text.ts";
import { asSelect } from "../../../src/engines/postgres/recorded/as-select.ts";
import { seeded } from "../../support/scale.ts";

const masks = new Masks(createMaskTable(), "default", "secrets");
const pieces = fc.array(fc.constantFrom("'", ",", "(", ")", " ", "é", "where", "from", "--", ";", "x"), {
  maxLength: 8,
});
const literal = (text) => `'${text.replaceAll("'", "''")}'`;

test("a secret's literal is masked whatever stands beside it, and wherever the text ends", () => {
  const statements = (other, secret) => [
    `INSERT INTO t (note, "password", n) VALUES (${other}, ${secret}, 1), (f(1, ${other}), ${secret}, 2)`,
    `UPDATE t SET note = ${other}, api_key=${secret}`,
    `CREATE TABLE t (note text DEFAULT ${other}, token varchar(9) NOT NULL DEFAULT ${secret})`,
    `ALTER TABLE t ALTER COLUMN password SET DEFAULT ${secret}`,
    `UPDATE t SET note = lower(${other}), password = crypt(${secret}, 'bf') -- token=hushhush1`,
    `SELECT dblink(${other}, 'host=db password=hushhush1'), $$ secret=hushhush1 $$`,
    `Filter: ((note = ${other}::text) AND ((t.token)::text = ${secret}::text))`,
    `SELECT ${other} WHERE config ->> 'secret' IN (${secret}, ${secret})`,
  ];
  fc.assert(
    fc.property(pieces, pieces, fc.nat(30), (beside, inside, cut) => {
      for (const sql of statements(literal(beside.join("")), literal(`hush${inside.join("")}hush`))) {
        expect(maskSql(masks, sql.slice(0, sql.length - cut))).not.toContain("hush");
      }
    }),
    { seed: 1, numRuns: seeded(2_000) },
  );
});

test("SQL with no secret stays as it is, at any length", () => {
  const rows = "(1, 'a, b', ARRAY['c', 'd']), ".repeat(20_000);
  for (const sql of [
    `INSERT INTO t (id, name, tags) VALUES ${rows}`,
    `SELECT name = '${"x''".repeat(1e5)}'`,
    "(".repeat(1e5),
  ]) {
    expect(maskSql(masks, sql) === sql).toBe(true);
  }
});

test("the search of a change keeps its tables and its condition", async () => {
  const withoutPlaces = (node) =>
    JSON.stringify(node, (key, value) => (/location|list_/.test(key) ? undefined : value));
  await fc.assert(
    fc.asyncProperty(pieces, async (parts) => {
      const text = literal(parts.join(""));
      const where = `WHERE t.from IS DISTINCT FROM ${text} AND a IN (SELECT b FROM c WHERE d) /* returning */`;
      const { node: expected } = await parseOne(`SELECT 1 FROM s.t, u ${where}`);
      for (const sql of [
        `UPDATE s.t SET a = ${text}, b = (SELECT 1 FROM v WHERE w) FROM u ${where} RETURNING ${text};`,
        `delete from s.t using u ${where}`,
        `SELECT 1 FROM s.t, u ${where} FOR NO KEY UPDATE OF u NOWAIT`,
      ]) {
        expect(withoutPlaces((await parseOne(await asSelect(sql))).node)).toBe(withoutPlaces(expected));
      }
    }),
    { seed: 2, numRuns: seeded(500) },
  );
});
