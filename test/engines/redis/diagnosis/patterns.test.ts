import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createPatterns, MAX_SHAPES } from "../../../../src/engines/redis/diagnosis/keyspace/patterns.ts";
import {
  globOf,
  patternOfShape,
  shapeOf,
  withConstants,
} from "../../../../src/engines/redis/diagnosis/keyspace/shape.ts";
import { addKey } from "../../../../src/engines/redis/diagnosis/keyspace/tally.ts";
import { seeded } from "../../../support/faults.ts";

const random = seeded(1);
const LOWER = "abcdefghijklmnopqrstuvwxyz";
const HEX = "0123456789abcdef";
const BASE64URL = `${LOWER}${LOWER.toUpperCase()}0123456789-_`;
const word = (length, letters = LOWER) =>
  Array.from({ length }, () => letters[Math.floor(random() * letters.length)]).join("");
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at)).flat();
const latin1 = (name) => Buffer.from(name).toString("latin1");

function tallies(names) {
  const patterns = createPatterns();
  for (const [at, name] of names.entries()) {
    if (at % 1000 === 0) patterns.compact();
    addKey(patterns.tallyOf(name, 100), name, 100);
  }
  return patterns.result();
}

/** Keys by pattern, for names that come in no order, as SCAN gives them. */
function infer(names) {
  const shuffled = names.map((name) => [random(), latin1(name)]).sort(([a], [b]) => a - b);
  const result = tallies(shuffled.map(([, name]) => name));
  return Object.fromEntries(
    [...result].map(([shape, { common, keys }]) => [patternOfShape(withConstants(shape, common)), keys]),
  );
}

test.each([
  ["user:1042:profile", "user:<n>:profile"],
  ["order_77.items", "order_<n>.items"],
  ["user42", "user<n>"],
  ["celery-task-meta-0b9f6c1e-8a54-4d0b-9c3e-5f1a2b3c4d5e", "celery-task-meta-<uuid>"],
  ["etag|d41d8cd98f00b204e9800998ecf8427e", "etag|<hash>"],
  ["hits/2026-03-14", "hits/<date>"],
  ["hits:2026-03-14T09:26:53Z:eu", "hits:<date>:eu"],
  ["rl:192.168.0.17:login", "rl:<ip>:login"],
  ["rl:2001:db8::8a2e:370:7334", "rl:<ip>"],
  ["sales:2026:10:11", "sales:<n>:<n>:<n>"],
  ["reset:john_doe+x@mail.example.org", "reset:<email>"],
  ["reset_ann@example.org", "reset_<email>"],
  ["{cart:9}:lines", "{cart:<n>}:lines"],
  ["城市:12:café", "城市:<n>:café"],
  [Buffer.from("img:\xff\xfe\x00\x01", "latin1"), "img:<binary>"],
  [Buffer.from("\xac\xed\x00\x05t\x00\x07user:12", "latin1"), "<binary>user:<n>"],
  [`query:${"x".repeat(5000)}`, "query:<id>"],
])("the shape of name %#", (name, label) => {
  expect(patternOfShape(shapeOf(latin1(name)))).toBe(label);
});

test.each([100, 3_000, 20_000])("values that look like words become placeholders, among %d keys of each", (count) => {
  const names = times(count, (at) => {
    const user = at % 3 ? word(7) : `${word(4)}.${word(6)}`;
    return [
      `user:${user}:cart`,
      `user:${user}:profile`,
      `sess:${word(21, BASE64URL)}`,
      `link:${word(6, HEX)}`,
      `page:${times(2 + (at % 4), () => word(5)).join("-")}`,
      `flag_${word(9)}_on`,
      `api:v2:item:${at}`,
    ];
  });
  const patterns = [
    "user:<id>:cart",
    "user:<id>:profile",
    "sess:<id>",
    "link:<id>",
    "page:<id>",
    "flag_<id>_on",
    "api:v2:item:<n>",
  ];
  expect(infer(names)).toEqual(Object.fromEntries(patterns.map((pattern) => [pattern, count])));
});

test("eighty families stay apart, however small", () => {
  const families = times(80, () => word(6));
  const names = families.flatMap((family, rank) => times(rank === 0 ? 20_000 : 10, (at) => `${family}:${at}`));
  expect(Object.keys(infer(names)).sort()).toEqual(families.map((family) => `${family}:<n>`).sort());
});

test("tenants are joined, and a dominant one keeps its own row", () => {
  const names = [...times(60, () => word(6)), "acme"].flatMap((tenant) =>
    times(tenant === "acme" ? 5_000 : 100, (at) => `tenant:${tenant}:invoice:${at}`),
  );
  expect(infer(names)).toEqual({ "tenant:<id>:invoice:<n>": 6_000, "tenant:acme:invoice:<n>": 5_000 });
});

test("a small family is found among unrelated names", () => {
  const names = [...times(30_000, () => word(12)), ...times(40, (at) => `lock:${at}`)];
  expect(infer(names)).toEqual({ "<id>": 30_000, "lock:<n>": 40 });
});

test("a family that begins after its place was found to vary still gets a row", () => {
  const result = tallies([...times(10_000, () => `q:${word(8)}:1`), ...times(10_000, (at) => `q:emails:${at}`)]);
  expect(result.get(shapeOf("q:emails:1")).keys).toBeGreaterThan(9_950);
});

test("names of any punctuation leave a bounded number of patterns, and every key is counted once", () => {
  const result = tallies(times(40_000, () => word(30, "ab1:/._- |{}")));
  expect(result.size).toBeLessThanOrEqual(MAX_SHAPES + 1000);
  expect([...result.values()].reduce((sum, { keys }) => sum + keys, 0)).toBe(40_000);
});

test("every key matches the glob of one of the patterns", () => {
  const piece = fc.constantFrom(..."user 7 42 a1b2 : : _ - . / * [ ? \\ { } é @ x.y 2026-01-02 1.2.3.4".split(" "));
  const name = fc.array(piece, { minLength: 1, maxLength: 8 }).map((pieces) => pieces.join(""));
  const asRegExp = (glob) =>
    new RegExp(
      `^${glob.replace(/\\(.)|(.)/gsu, (_, escaped, plain) => (plain === "*" ? ".*" : RegExp.escape(escaped ?? plain)))}$`,
      "s",
    );
  fc.assert(
    fc.property(fc.array(name, { maxLength: 300, size: "max" }), (names) => {
      const globs = [...tallies(names.map(latin1))].map(([shape, { common }]) =>
        asRegExp(globOf(withConstants(shape, common))),
      );
      expect(names.filter((each) => !globs.some((glob) => glob.test(each)))).toEqual([]);
    }),
    { seed: 5, numRuns: 60 },
  );
});
