import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { requestOf } from "../../../../src/engines/ravendb/guard/routes.ts";
import { settings, verdict } from "./support.ts";

const judge = (op, given = settings) => verdict(() => requestOf(op, "Shop", given));
const put = (id, metadata, replaces = undefined) => ({
  kind: "put",
  id,
  document: { "@metadata": metadata },
  replaces,
});
const index = (more, replaces = []) => ({
  kind: "put_index",
  definition: { Name: "A/B", Maps: ["map('A', a => ({ B: a.B }))"], ...more },
  replaces,
});
const genAi = (more = {}) => ({ TaskId: 1, TaskType: "GenAi", Configuration: { Name: "t", Collection: "A", ...more } });

test("an id stays one parameter, so it can neither leave test mode nor choose a route", () => {
  const property = fc.property(fc.string({ unit: fc.constantFrom(..."&?#=/.%+ é\\", "test", "false") }), (middle) => {
    const id = `a${middle}z`;
    const url = new URL(requestOf({ kind: "test_patch", id, script: "" }, "Shop", settings).path, "http://a");
    expect(url.pathname).toBe("/databases/Shop/docs");
    expect([...url.searchParams]).toEqual(Object.entries({ id, test: "true", debug: "true" }));
  });
  fc.assert(property, { seed: 9 });
  expect(verdict(() => requestOf({ kind: "stats" }, "..", settings))).toBe("invalid_arguments");
});

test("a put sets no lifetime, but may keep the one that is stored", () => {
  for (const key of ["@expires", "@archive-at", "@refresh", "@archived", "@EXPIRES", "@future"]) {
    expect(judge(put("a/1", { [key]: "2099" }))).toBe("refused");
    expect(judge(put("a/1", { [key]: "2000" }, { [key]: "2099" }))).toBe("refused");
    expect(judge(put("a/1", { [key]: "2099" }, { [key]: "2099" }))).toBe("passed");
  }
  for (const id of ["a/", "a|", "raven/hilo/orders"]) expect(judge(put(id, {}))).toBe("refused");
  expect(judge(put("a/1", { "@collection": "@hilo" }))).toBe("refused");
  expect(judge(put("a/1", { "@collection": "B" }, { "@collection": "A" }))).toBe("refused");
  expect(requestOf(put("a/1", {}), "Shop", settings).headers).toEqual({ "If-Match": '""' });
});

test("an index runs no C#, writes no documents and replaces none that does", () => {
  expect(judge(index({}))).toBe("passed");
  const refused = [
    index({ Maps: ["from a in docs.A select new { a.B }"] }),
    index({ Maps: ["docs.A.Select(a => System.IO.File.Delete(a.B))"] }),
    index({ Maps: ["map('A', a => eval(a.B))"] }),
    index({ Reduce: "from r in results select r" }),
    index({ OutputReduceToCollection: "Totals" }),
    index({ PatternForOutputReduceToCollectionReferences: "orders/{B}" }),
    index({ AdditionalSources: { a: "" } }),
    index({ Configuration: { "Patching.AllowStringCompilation": "true" } }),
    index({ Name: "auto_A/ByB" }),
    index({}, [{ Name: "A/B", OutputReduceToCollection: "Totals" }]),
    index({}, [{ Name: "A/B" }, { Name: "ReplacementOf/A/B", OutputReduceToCollection: "Totals" }]),
    index({}, [{ Name: "A/B", LockMode: "LockedIgnore" }]),
    index({}, [{ Name: "a_b" }]),
  ];
  expect(refused.filter((op) => judge(op) !== "refused")).toEqual([]);
});

test("an AI task's scripts are checked when it is changed or started, never when it is stopped", () => {
  const bad = [
    { UpdateScript: "del(id(this))" },
    { UpdateScript: "this[$output.key] = 1" },
    { GenAiTransformation: { Script: "eval('1')" } },
    { EmbeddingsTransformation: { Script: "del('a')" } },
    { Queries: [{ Query: "from A update { }" }] },
  ];
  for (const configuration of bad) {
    expect(judge({ kind: "update_ai_task", task: genAi(), changes: configuration })).toBe("refused");
    expect(judge({ kind: "update_ai_task", task: genAi(configuration), changes: { Prompt: "p" } })).toBe("refused");
    expect(judge({ kind: "toggle_ai_task", task: genAi(configuration), enabled: true })).toBe("refused");
    expect(judge({ kind: "toggle_ai_task", task: genAi(configuration), enabled: false })).toBe("passed");
  }
  for (const key of ["ConnectionStringName", "Collection", "Disabled", "ExpirationInSec", "TransformationsToReset"]) {
    expect(judge({ kind: "update_ai_task", task: genAi(), changes: { [key]: "x" } })).toBe("refused");
  }
  expect(judge({ kind: "toggle_ai_task", task: { ...genAi(), TaskType: "Backup" }, enabled: false })).toBe("refused");
});

test("read-only refuses writes and test runs", () => {
  const readOnly = { ...settings, "ravendb.read-only": true };
  expect(judge(put("a/1", {}), readOnly)).toBe("refused");
  expect(judge({ kind: "test_patch", id: "a", script: "" }, readOnly)).toBe("refused");
  expect(judge({ kind: "query", query: "from A", pageSize: 1 }, readOnly)).toBe("passed");
});
