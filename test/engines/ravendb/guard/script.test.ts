import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { parseExact } from "../../../../src/core/values/exact-json.ts";
import { STOPPED } from "../../../../src/engines/ravendb/guard/run-time-checks.ts";
import { checkParameters, guardPatch, guardScript } from "../../../../src/engines/ravendb/guard/script.ts";
import { SCRIPT_KINDS } from "../../../../src/engines/ravendb/guard/script-names.ts";
import { DESTRUCTIVE, DESTRUCTIVE_AT_RUN_TIME, ORDINARY } from "../cases.ts";
import { settings, verdict } from "./support.ts";

const judge = (script, given = settings) => verdict(() => guardPatch(script, given));

/** Runs a guarded script in this engine, and gives the document. */
function run(script, given = settings, put = () => {}) {
  const document = { Tags: [], "@metadata": { "@collection": "Orders" } };
  new Function("getMetadata", "put", guardPatch(script, given)).call(document, (each) => each["@metadata"], put);
  return document;
}

test("destructive scripts are refused, and ordinary ones pass", () => {
  expect(DESTRUCTIVE.filter((script) => judge(script) !== "refused")).toEqual([]);
  expect(ORDINARY.filter(([script]) => judge(script) !== "passed")).toEqual([]);
});

test("what shows only at run time is stopped then, and is refused in a task's script", () => {
  for (const script of DESTRUCTIVE_AT_RUN_TIME) {
    expect(() => run(script)).toThrow(STOPPED);
    expect(verdict(() => guardScript(script, SCRIPT_KINDS.aiUpdate))).toBe("refused");
  }
  const counted = "for (let i = 0; i < $output.Tags.length; i++) this.Tags[i + 1] = $output.Tags[i]";
  expect(guardScript(counted, SCRIPT_KINDS.aiUpdate)).toBe(counted);
  expect(verdict(() => guardScript("Object.assign(this, $output)", SCRIPT_KINDS.aiUpdate))).toBe("refused");
});

test("a task's script may use a position that it found, and set a member of any item", () => {
  const judgeTask = (script) => verdict(() => guardScript(script, SCRIPT_KINDS.aiUpdate));
  const found = "const idx = this.Comments.findIndex(c => c.Id == $input.Id);";
  const passing = [
    `${found} this.Comments[idx].IsSpam = $output.Blocked`,
    `${found} if (idx >= 0) this.Comments[idx] = { ...this.Comments[idx], Tags: JSON.parse($output.Tags) }`,
    `${found} const comment = this.Comments[idx + 1]; comment.Tags.push($output.Tag)`,
    "this.Comments.forEach((c, i) => { if (this.Comments[i].Id === $input.Id) this.Comments[i].Score += 1 })",
    "if (this.Comments[$input.Index]) this.Comments[$input.Index].Review.IsSpam = $output.Blocked",
  ];
  expect(passing.filter((script) => judgeTask(script) !== "passed")).toEqual([]);
  const write = "const m = getMetadata(this), k = o.indexOf(); m[k] = 1";
  const refused = [
    `const o = { indexOf: () => $output.Key }; ${write}`,
    `const o = { [$output.Name]: () => $output.Key }; ${write}`,
    `const o = []; o[$output.Name].indexOf = () => $output.Key; ${write}`,
    `const o = Object.fromEntries([[$output.Name, () => $output.Key]]); ${write}`,
    `const o = JSON.parse($output.Text, (k, v) => k ? () => $output.Key : v); ${write}`,
    "const F = (() => {})[$output.Key]",
    "const F = (this[$output.Key].assign ||= 1)",
    "this[$output.Key].assign(getMetadata(this), $output)",
    "const F = (() => {})[$output.Key] || 1",
    "this.Comments[$input.Index]['@expires'] = 1",
  ];
  expect(refused.filter((script) => judgeTask(script) !== "refused")).toEqual([]);
});

test("a key cannot show one name to the check and another to the write", () => {
  const script =
    "let n = 0; const m = getMetadata(this); m[{ toString: () => n++ ? '@'.concat('expires') : 'Fine' }] = 1";
  expect(run(script)["@metadata"]).toEqual({ "@collection": "Orders", Fine: 1 });
});

test("put needs its setting, and never stores an expiry", () => {
  const allowed = { ...settings, "ravendb.allow-script-put": true };
  const stored = [];
  run("put('a/1', { A: 1, '@metadata': { '@collection': 'A' } })", allowed, (id) => stored.push(id));
  expect(stored).toEqual(["a/1"]);
  expect(() => run("put('a/1', { '@metadata': { ['@'.concat('expires')]: 1 } })", allowed)).toThrow(STOPPED);
  for (const script of ["const p = put", "put(...[1, {}])", "del('a')"]) expect(judge(script, allowed)).toBe("refused");
});

test("unknown names, broken, huge and deep scripts are refused", () => {
  const scripts = [
    "purgeRevisions(this)",
    "total = 1",
    "} del('orders/2'); {",
    "this.A = ",
    "this.A = 1 <!-- x",
    "this.Id = 9007199254740993",
    "incrementCounter('orders/2', 'n')",
    "timeseries('orders/2', 'INC:n').increment(1)",
    `this.A = '${"x".repeat(70_000)}'`,
    `this.A = ${"[".repeat(30_000)}`,
    `this.A = ${"[".repeat(300)}${"]".repeat(300)}`,
    `this.A = 1${"+1".repeat(30_000)}`,
  ];
  for (const script of scripts) expect(judge(script)).toBe("refused");
});

test("parameters may hold no expiry and no number that would round", () => {
  const judgeParameters = (json) => verdict(() => checkParameters(parseExact(json)));
  for (const json of ['{"k":"@expires"}', '{"a":[{"@metadata":{"@refresh":1}}]}', '{"n":9007199254740993}']) {
    expect(judgeParameters(json)).toBe("refused");
  }
  expect(judgeParameters('{"a":1.10,"b":0.10000000000000001,"c":1e30,"d":"a@b.c"}')).toBe("passed");
});

test("however a write to the metadata is spelt and wrapped, no expiry is set", () => {
  const key = fc.constantFrom(
    "'@'.concat('expires')",
    "['@', 'expires'].join('')",
    "k",
    "(0, k)",
    "`${k}`",
    "[k]",
    "k + ''",
    "k || 0",
  );
  const object = fc.constantFrom("m", "this['@metadata']", "Object.values(this)[1]", "[m][0]", "(0, m)", "({ m }).m");
  const write = fc.constantFrom(
    "T = 1",
    "T ??= 1",
    "T++",
    "[T] = [1]",
    "[...T] = [1]",
    "[T = 1] = []",
    "({ a: T } = { a: 1 })",
    "({ ...T } = {})",
    "for (T of [1]);",
    "for (T in { a: 1 });",
    "(T) = 1",
  );
  const wrapper = fc.constantFrom("{ S }", "(() => { S })()", "try { S } catch {}", "if (1) { S }", "/* c */ S // c\n");
  const property = fc.property(key, object, write, fc.array(wrapper, { maxLength: 3 }), (k, o, w, wrappers) => {
    const body = wrappers.reduce(
      (inner, outer) => outer.replace("S", () => inner),
      w.replace("T", () => `${o}[${k}]`),
    );
    const document = { A: 1, "@metadata": {} };
    const script = `const m = this['@metadata'], k = '@'.concat('expires'); ${body}`;
    const outcome = verdict(() => new Function(guardPatch(script, settings)).call(document));
    expect(["refused", "passed", STOPPED]).toContain(outcome);
    expect(document["@metadata"]).toEqual({});
  });
  fc.assert(property, { seed: 9, numRuns: 1_000 });
});
