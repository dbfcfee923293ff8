import { afterAll, beforeAll, expect, test } from "bun:test";
import { memoryMb } from "../../bench/harness.ts";
import { sharedRavendb } from "../../support/ravendb.ts";
import { open } from "./shop.ts";

let db: Awaited<ReturnType<Awaited<ReturnType<typeof sharedRavendb>>["createDatabase"]>>;
let product: Awaited<ReturnType<typeof open>>;
const many = (prefix, from, count, make) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`${prefix}/${from + n}`, make(from + n)]));

beforeAll(async () => {
  db = await (await sharedRavendb()).createDatabase("limits");
  for (let from = 0; from < 100_000; from += 10_000)
    await db.put(
      "Items",
      many("i", from, 10_000, (N) => ({ N })),
    );
  await db.put(
    "Blobs",
    many("blobs", 0, 30, (N) => ({ N, Text: "é".repeat(250_000), Tail: "end" })),
  );
  await db.put("Giants", { "giants/1": { N: 1, Text: "x".repeat(9_000_000) } });
  await db.put("It's \\ odd", { "odd id?&#/é": { A: 1 } });
  product = await open({ ...db.env, RAVENDB_TIMEOUT_MS: "400000" });
}, 600_000);
afterAll(() => product.close());

async function bounded(name, input) {
  const text = await product.text(name, input);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(20_000);
  return JSON.parse(text);
}

test("a query over 100,000 documents gives 50 rows, and stays under 150 MB", async () => {
  expect(await bounded("read_query", { query: "from Items" })).toMatchObject({
    returned: 50,
    total: 100_000,
    has_more: true,
  });
  const last = await bounded("read_query", { query: "from Items filter N >= 99998" });
  expect(last).toMatchObject({ returned: 2, scanned: 100_000, has_more: false });
  const { omitted, returned } = await bounded("read_query", { query: "from Items limit 100000" });
  expect(returned + omitted).toBe(200);
  expect((await bounded("preview_patch_by_query", { query: "from Items", script: "this.N++" })).preview.total).toBe(
    100_000,
  );
  expect(memoryMb(product.pid)).toBeLessThan(150);
});

test("a patch that could round is refused if a document cannot be checked", async () => {
  await db.put("Mixed", { "mixed/1": { N: 1 }, "mixed/2": { N: 2, Text: "x".repeat(9_000_000) } });
  const preview = (script) => product.call("preview_patch_by_query", { query: "from Mixed as m", script });
  for (const script of ["this.N++", "m.Old = m.N", "if (m.L) m.A = 1", "m.A = Object.keys(m)", "if (m.L) m.L[0].A = 1"])
    expect([script, (await preview(script)).error]).toEqual([script, expect.stringContaining("1 of the 2 documents")]);
  for (const script of ["this.A = 1", "if (m.N === 1 && id(m) != 'x') delete m.N"])
    expect([script, (await preview(script)).preview?.changed]).toEqual([script, 1]);
});

test("no limit goes past 200 rows", async () => {
  const { ok, close } = await open({ ...db.env, RAVENDB_MAX_RESULTS: "7" }, ["--max-reply-bytes", "500000"]);
  const rows = async (query, limit) => (await ok("read_query", { query, limit })).results.map((row) => row.N);
  expect(await rows("from Items")).toHaveLength(7);
  expect(await rows("from Items", 5_000)).toHaveLength(200);
  expect(await rows("from Items limit 5000")).toHaveLength(200);
  expect(await rows("from Items limit 10, 2")).toEqual([10, 11]);
  await close();
});

test("large documents are cut and marked, and their parts can be read", async () => {
  expect(await bounded("read_document", { id: "blobs/1" })).toMatchObject({
    degraded: true,
    document: { Tail: "end" },
  });
  expect((await bounded("read_document", { id: "blobs/1", path: "/Tail" })).value).toBe("end");
  expect(await bounded("read_query", { query: "from Blobs" })).toMatchObject({
    returned: 1,
    total: 30,
    has_more: true,
  });
  expect((await bounded("read_collection_sample", { collection: "Blobs" })).schema.Tail).toBe("string");
  expect(await bounded("read_document", { id: "giants/1" })).toMatchObject({
    code: "refused",
    hint: expect.stringContaining("select"),
  });
  expect((await bounded("read_query", { query: "from Giants select N" })).results).toMatchObject([{ N: 1 }]);
});

test("the preview of large documents still has its token, and names every changed field", async () => {
  const script = "this.Text = this.Text.toUpperCase(); delete this.Tail";
  const { preview, confirmationToken } = await bounded("preview_patch_by_query", { query: "from Blobs", script });
  expect(confirmationToken).toBeString();
  expect(preview.samples).toMatchObject(
    Array(3).fill({ changed_fields: ["Text"], removed_fields: ["Tail"], diff_truncated: true }),
  );
});

test("odd names stay data, and what is missing is said to be", async () => {
  expect((await product.ok("read_collection_sample", { collection: "It's \\ odd" })).total).toBe(1);
  expect((await product.ok("read_document", { id: "odd id?&#/é" })).document.A).toBe(1);
  expect((await product.ok("read_document", { id: "none" })).exists).toBe(false);
  expect((await product.call("use_connection", { database: "Typo" })).code).toBe("refused");
  const mistakes = [
    ["read_index_definition", { name: "None" }],
    ["read_index_errors", { name: "None" }],
    ["read_ai_task", { task: "None" }],
    ["read_query", { query: "from Items select" }],
    ["read_query", { query: "from index 'None'" }],
    ["preview_patch_document", { id: "none", script: "this.A = 1" }],
    ["preview_put_document", { id: "a", document: "[1]" }],
  ];
  for (const [name, input] of mistakes)
    expect([name, await product.call(name, input)]).toMatchObject([name, { code: "invalid_arguments" }]);
});

test("an array parameter counts as its items in a filter and in a patch", async () => {
  await db.put("Sales", { "s/1": { C: "c1", N: 1 }, "s/2": { C: "it's", N: -2.5 }, "s/3": { C: "c3", N: 3 } });
  const long = Array.from({ length: 5_000 }, (_, n) => n + 3);
  const parameters = { l: ["c1", "it's"], none: [], p0: "c3", n: [1], long, longer: [long, long] };
  const found = async (filter) => {
    const query = `declare function has(l, c) { return l.includes(c) } from Sales as s filter ${filter} select s.N`;
    const result = await product.call("read_query", { query, parameters });
    return result.results?.map((row) => row.N) ?? result.code;
  };
  for (const [filter, expected] of [
    ["s.C in ($l)", [1, -2.5]],
    ["s.N != 0 and not s.C in ($l)", [3]],
    ["s.C in ($none, $l, $p0)", [1, -2.5, 3]],
    ["s.N in (-2.5, $n) and s.C IN ( $l )", [1, -2.5]],
    ["s.C in ($none)", []],
    ["s.N in ($long)", [3]],
    ["s.N in ($longer)", "refused"],
    ["s.C = $l", "refused"],
    ["s.C != $l", "refused"],
  ]) {
    expect([filter, await found(filter)]).toEqual([filter, expected]);
  }
  const patch = (query) =>
    product.call("preview_patch_by_query", { query, script: "this.N++", parameters: { l: ["s/1", "s/3"] } });
  expect((await patch("from Sales where id() in ($l)")).preview.total).toBe(2);
  expect((await patch("from Sales filter C in ($l)")).code).toBe("refused");
});

test("a result says when the server's JavaScript may have rounded its numbers", async () => {
  await db.http("PUT", "/docs?id=n/1", '{"Big":9007199254740993,"P":1.10,"N":1,"@metadata":{"@collection":"Nums"}}');
  const run = (query, parameters) => product.text("read_query", { query, parameters });
  for (const query of [
    "from Nums as o select { b: o.Big }",
    "from Nums as o select { p: o.P }",
    "declare function f(o) { return { b: o.Big } } from Nums as o select f(o)",
  ]) {
    expect(JSON.parse(await run(query)).note).toContain("select in JavaScript");
  }
  expect(await run("from Nums filter Big = 9007199254740992")).toContain("compares in JavaScript");
  expect(await run("from Nums filter Big = $b", '{"b":9007199254740993}')).toContain("compares in JavaScript");
  expect(await run("from Nums as o select { n: o.N }")).not.toContain('"note"');
  const plain = await run("from Nums filter N = 1 select Big, P");
  expect(plain).toContain('"Big":9007199254740993,"P":1.10');
  expect(plain).not.toContain('"note"');
});
