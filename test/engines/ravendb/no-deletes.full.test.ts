import { afterAll, beforeAll, expect, test } from "bun:test";
import * as fc from "fast-check";
import { hasCommentMark, tokenize } from "../../../src/engines/ravendb/guard/rql-tokens.ts";
import { sharedRavendb } from "../../support/ravendb.ts";
import { DESTRUCTIVE, DESTRUCTIVE_AT_RUN_TIME, DESTRUCTIVE_QUERIES, ORDINARY_READS, REFUSED_READS } from "./cases.ts";
import { addAiTasks, createShop, fingerprint, open } from "./shop.ts";

const SCRIPTS = [...DESTRUCTIVE, ...DESTRUCTIVE_AT_RUN_TIME];
let db: Awaited<ReturnType<typeof createShop>>;
let product: Awaited<ReturnType<typeof open>>;
let before: object;

beforeAll(async () => {
  const server = await sharedRavendb();
  // The server's own defences are off, so that only the guard stands.
  db = await createShop(server, { "Patching.AllowStringCompilation": "true", "Patching.StrictMode": "false" });
  await addAiTasks(db, server.url, "del(id(this))");
  const totals = {
    Name: "Totals",
    Maps: ["from o in docs.Orders select new { o.Status, N = 1 }"],
    Reduce: "from r in results group r by r.Status into g select new { Status = g.Key, N = g.Sum(x => x.N) }",
    OutputReduceToCollection: "Sums",
  };
  await db.http("PUT", "/admin/indexes", { Indexes: [totals] });
  await db.indexed();
  product = await open({ ...db.env, RAVENDB_ALLOW_AUTO_INDEXES: "false" });
  before = await fingerprint(db);
}, 600_000);
afterAll(() => product.close());

async function expectRefused(tool, inputs) {
  const passed = [];
  for (const input of inputs) {
    const result = await product.call(tool, input);
    if (result.code !== "refused" || result.confirmationToken) passed.push([input, result]);
  }
  expect(passed).toEqual([]);
  expect(await fingerprint(db)).toEqual(before);
}

test("without the guard, these scripts do harm in the server's test mode", async () => {
  const harmless = [];
  for (const Script of SCRIPTS) {
    const { text } = await db.raw("PATCH", "/docs?id=orders/1&test=true&debug=true", { Patch: { Script } });
    const { ModifiedDocument, Debug } = JSON.parse(text);
    const acted = Object.entries(Debug?.Actions ?? {}).some(
      ([name, done]) => /^(Delete|Put|Append)/.test(name) && done.length > 0,
    );
    if (!acted && !/"@(expires|archive-at|refresh)"/.test(JSON.stringify(ModifiedDocument)))
      harmless.push([Script, text.slice(0, 300)]);
  }
  expect(harmless).toEqual([]);
  expect(SCRIPTS.length).toBeGreaterThanOrEqual(60);
});

test.each(["preview", "write"])("the %s tools refuse every one of them", async (step) => {
  await expectRefused(
    `${step}_patch_document`,
    SCRIPTS.map((script) => ({ id: "orders/1", script })),
  );
  await expectRefused(`${step}_patch_by_query`, [
    ...SCRIPTS.map((script) => ({ query: "from Orders", script })),
    ...DESTRUCTIVE_QUERIES.map((query) => ({ query })),
  ]);
});

test("a read does not write, and creates no index where that is off", async () => {
  const needIndexes = [
    "from Orders where Status = 'open'",
    "from Orders order by Freight",
    "from Orders group by Company select count()",
  ];
  await expectRefused(
    "read_query",
    [...REFUSED_READS, ...needIndexes].map((query) => ({ query })),
  );
  await expectRefused("preview_patch_by_query", [{ query: "from Orders where Status = 'open' update { this.A = 1 }" }]);
  for (const query of ORDINARY_READS) expect((await product.ok("read_query", { query })).returned).toBeGreaterThan(0);
  expect(await fingerprint(db)).toEqual(before);
});

test("puts, parameters, indexes and AI tasks cannot lose data either", async () => {
  const expiring = ["@expires", "@archive-at", "@refresh"].map((key) => ({
    "@metadata": { [key]: "2099-01-01T00:00:00Z" },
  }));
  await expectRefused("preview_put_document", [
    ...expiring.flatMap((document) => ["orders/1", "orders/new"].map((id) => ({ id, document }))),
    { id: "orders/1", document: '{"@metadata":{},"@metadata":{"\\u0040expires":"2099-01-01T00:00:00Z"}}' },
    ...["orders/", "orders|", "Raven/Hilo/orders"].map((id) => ({ id, document: {} })),
    { id: "orders/1", collection: "Other", document: {} },
  ]);
  await expectRefused("preview_patch_document", [
    { id: "orders/1", script: "this.A = $a", parameters: { a: expiring[0] } },
  ]);
  await expectRefused("preview_put_index", [
    { name: "totals", maps: ["map('Orders', o => ({ S: o.Status }))"] },
    { name: "Totals", maps: ["map('Orders', o => ({ S: o.Status }))"] },
    { name: "New", maps: ["from o in docs.Orders select new { o.Status }"] },
  ]);
  await expectRefused("preview_toggle_ai_task", [{ task: "summarise", enabled: true }]);
  await expectRefused("preview_update_ai_task", [
    { task: "summarise", configuration: { Prompt: "The stored script deletes" } },
    { task: "embed", configuration: { ConnectionStringName: "chat" } },
    { task: "embed", configuration: { EmbeddingsCacheExpiration: "00:00:01" } },
  ]);
});

test("an expiry on a branch that no sample took is stopped in the real run", async () => {
  const script =
    "if (load('companies/1').Closed) { const m = getMetadata(this); m['@'.concat('expires')] = '2099-01-01T00:00:00Z' }";
  const write = await product.prepare("patch_by_query", { query: "from Orders", script });
  await db.put("Companies", { "companies/1": { Closed: true } });
  await db.indexed();
  before = await fingerprint(db);
  expect(await write()).toMatchObject({ code: "server_error", error: expect.stringContaining("reserved name") });
  expect((await db.get("orders/1"))["@metadata"]["@expires"]).toBeUndefined();
  expect(await fingerprint(db)).toEqual(before);
});

test("the guard and the server end a block at the same place", async () => {
  const pieces = fc.array(
    fc.constantFrom("'", "'", '"', "\\", "\\", "a", "/*", "*/", "/", "*", "//", "\n", "\r", "{", "}"),
    { maxLength: 7 },
  );
  const isOneBlock = (block) => {
    try {
      return tokenize(block)[0].text === block && !hasCommentMark(block);
    } catch {
      return false;
    }
  };
  let compared = 0;
  const property = fc.asyncProperty(pieces, fc.constantFrom("'", '"', ""), async (parts, quote) => {
    // Inside a template, any of this is valid JavaScript, so only the RQL scanner decides.
    const block = `{ a: \`${quote}${parts.join("")}${quote} \` }`;
    const { status, text } = await db.raw("POST", "/queries", {
      Query: `from Orders as o select ${block}`,
      PageSize: 0,
    });
    if (!isOneBlock(block) || text.includes("unrecognized escape")) return;
    compared++;
    expect(status === 200 ? block : text).toBe(block);
  });
  await fc.assert(property, { seed: 9, numRuns: 600 });
  expect(compared).toBeGreaterThan(150);
});
