import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { orderOf, usesOf } from "../../../../src/engines/postgres/advisor/conditions.ts";
import {
  plannable,
  withNarrowRanges,
  withTypicalValues,
} from "../../../../src/engines/postgres/recorded/normalised.ts";

const uses = (condition) => usesOf(condition).all.map(({ alias, as, text }) => `${alias} ${as} ${text}`);

test.each([
  ["((o.a = 1) AND (o.b >= $1) AND (o.c <> 2) AND (NOT o.d))", ["o equal a", "o range b", "o equal d"]],
  ["(o.a = c.id)", ["o equal a", "c equal id"]],
  ["(o.a = o.b)", []],
  ["((o.a)::text = ANY ('{x,y}'::text[]))", ["o equal a"]],
  [`("My T"."a b" IS NULL)`, ['My T equal "a b"']],
  ["(o.mood = 'ok'::public.mood)", ["o equal mood"]],
  ["(lower(o.a) = 'x.y'::text)", ["o equal (lower(a))"]],
  ["((o.j ->> $1) = $2)", []],
  ["((o.a ~~ 'x%'::text) AND (o.b ~~ '%x'::text))", ["o prefix a"]],
])("%s", (condition, expected) => {
  expect(uses(condition)).toEqual(expected);
});

test("an OR counts only if every arm can use an index", () => {
  expect(usesOf("((o.a = 1) OR (o.b < 2))").either).toMatchObject([[{ text: "a" }, { text: "b" }]]);
  expect(usesOf("((o.a = 1) OR (o.b <> 2))").either).toEqual([]);
});

test("sort keys keep their direction only when they differ", () => {
  const texts = (keys) => orderOf(keys).map(({ text }) => text);
  expect(texts(["o.a DESC", "o.b DESC", "c.x"])).toEqual(["a", "b"]);
  expect(texts(["o.a DESC NULLS LAST", "(lower(o.b))"])).toEqual(["a DESC NULLS LAST", "(lower(b))"]);
});

test("places where statistics put a parameter that SQL does not take are mended", () => {
  expect(plannable("SELECT count($1), EXTRACT($2 FROM a), DATE $3 + interval $4 day")).toBe(
    "SELECT count($1::int), pg_catalog.extract($2, a), $3::DATE + $4::interval",
  );
});

test("whatever stands in a literal changes nothing, and no text throws", () => {
  const tricky = fc.constantFrom(
    "'",
    '"',
    "(",
    ")",
    " AND ",
    " OR ",
    " = ",
    "x.y",
    "limit $1",
    "date $2",
    "where a > $3",
    "\\",
    " ",
  );
  fc.assert(
    fc.property(fc.array(tricky), (parts) => {
      const literal = `'${parts.join("").replaceAll("'", "''")}'`;
      expect(uses(`((o.a = ${literal}::text) AND (o.b > 1))`)).toEqual(["o equal a", "o range b"]);
      expect(withNarrowRanges(withTypicalValues(plannable(`SELECT ${literal}`)))).toBe(`SELECT ${literal}`);
      expect(usesOf(parts.join("")).all).toBeArray();
    }),
    { seed: 3, numRuns: 500 },
  );
});
