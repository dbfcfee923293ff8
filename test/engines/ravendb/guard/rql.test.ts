import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { withExactFilter } from "../../../../src/engines/ravendb/guard/filter-comparisons.ts";
import { guardPatchQuery, guardReadQuery } from "../../../../src/engines/ravendb/guard/rql.ts";
import { withoutUpdate, withUpdate } from "../../../../src/engines/ravendb/guard/rql-outline.ts";
import { DESTRUCTIVE, DESTRUCTIVE_QUERIES, ORDINARY, ORDINARY_READS, REFUSED_READS } from "../cases.ts";
import { settings, verdict } from "./support.ts";

const judgeRead = (query) => verdict(() => guardReadQuery(query, settings));
const judgePatch = (query, script) =>
  verdict(() => guardPatchQuery(script ? withUpdate(query, script) : query, settings));

test("reads pass, unless they update or call what writes", () => {
  expect(ORDINARY_READS.filter((query) => judgeRead(query) !== "passed")).toEqual([]);
  expect(REFUSED_READS.filter((query) => judgeRead(query) !== "refused")).toEqual([]);
});

test("a patch query is guarded like a patch, and in its other clauses too", () => {
  expect(DESTRUCTIVE_QUERIES.filter((query) => judgePatch(query) !== "refused")).toEqual([]);
  expect(DESTRUCTIVE.filter((script) => judgePatch("from Orders", script) !== "refused")).toEqual([]);
  expect(ORDINARY.filter(([script]) => judgePatch("from Orders", script) !== "passed")).toEqual([]);
  expect(
    judgePatch(
      "from index 'A/B' as o where Load > 1 and o.load_factor = 2 load o.C as c, o.Lines[].P p[] update { o.N = c.N + p.length } limit $n",
    ),
  ).toBe("passed");
  expect(judgePatch("from Orders filter A = 1 update { }")).toBe("refused");
  expect(judgePatch("from Orders")).toBe("refused");
});

test("a separate script goes before the limit, and can neither leave its block nor be commented out", () => {
  expect(guardPatchQuery(withUpdate("from A where limit = 1 limit 5 // c", "this.B = 1 // d"), settings).text).toBe(
    "from A where limit = 1 update {\nthis.B = 1  \n} limit 5",
  );
  expect(judgePatch("from A", "} limit 1 /*")).toBe("refused");
  expect(judgePatch("from A /*", "*/ update { ")).toBe("refused");
  expect(judgePatch("from A update { }", "this.B = 1")).toBe("invalid_arguments");
});

test("the matching query keeps the where and the limit", () => {
  const query = "declare function f() {} from A as a where a.B = 'update {' load a.C as c update { f() } limit 2";
  expect(withoutUpdate(query)).toBe("from A as a where a.B = 'update {'  limit 2");
});

test("any text is passed or refused, and what is sent passes again unchanged", () => {
  const pieces = [
    "select",
    "update",
    "filter",
    "load",
    "as",
    "o",
    "{",
    "}",
    "{a:1}",
    "'",
    '"',
    "\\",
    "/*",
    "*/",
    "//",
    "\n",
    " ",
    " ",
    "(",
    ")",
    ".",
    "`",
    "/",
  ];
  const property = fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 12 }), (parts) => {
    const query = `from A ${parts.join("")}`;
    for (const guard of [guardReadQuery, (...args) => guardPatchQuery(...args).text]) {
      const outcome = verdict(() => guard(query, settings));
      expect(["passed", "refused"]).toContain(outcome);
      if (outcome === "passed") expect(guard(guard(query, settings), settings)).toBe(guard(query, settings));
    }
  });
  fc.assert(property, { seed: 9, numRuns: 3_000 });
});

test("a filter's comparisons become calls, and the rest of the query stays", () => {
  const term = fc.constantFrom(
    "A.B = 'x) or (y'",
    "A>=-1.5",
    "o.A in ($l, 2)",
    "exists(A.B)",
    "regex(A, 'a,b')",
    "A <> B.C",
  );
  const property = fc.property(
    fc.array(fc.tuple(term, fc.constantFrom(" and ", " or ", " and not ")), { maxLength: 6 }),
    (terms) => {
      const query = `from A as o where X = 1 filter (${terms.flat().join("")}f(o) = 1) select o.A limit 1`;
      const sent = withExactFilter(query, {});
      const clause = sent.slice(sent.indexOf("from A as o where X = 1 filter ("));
      expect(clause.split("mcpRedis")).toHaveLength(terms.length + 1);
      expect(clause).toEndWith("f(o) = 1) select o.A limit 1");
    },
  );
  fc.assert(property, { seed: 9, numRuns: 200 });
});

test("an oversized query is refused", () => {
  expect(judgeRead(`from A ${"a ".repeat(60_000)}`)).toBe("refused");
});
