import { afterAll, beforeAll, expect, test } from "bun:test";
import { freePort, until } from "../../support/process.ts";
import { runProduct } from "../../support/product.ts";
import { startProxy } from "../../support/proxy.ts";
import { sharedRavendb } from "../../support/ravendb.ts";
import { ORDER, ORDINARY, PARAMETERS } from "./cases.ts";
import { addAiTasks, createShop, fingerprint, open } from "./shop.ts";

let server: Awaited<ReturnType<typeof sharedRavendb>>;
let db: Awaited<ReturnType<typeof createShop>>;
let product: Awaited<ReturnType<typeof open>>;
const PATCH = { id: "orders/2", script: "this.Edits = (this.Edits ?? 0) + 1" };
const INDEX = { name: "Orders/ByStatus", maps: ["map('Orders', o => ({ Status: o.Status }))"] };
const touch = (id) => db.http("PATCH", `/docs?id=${id}`, { Patch: { Script: "this.Other = (this.Other ?? 0) + 1" } });

beforeAll(async () => {
  server = await sharedRavendb();
  db = await createShop(server);
  await addAiTasks(db, server.url);
  product = await open(db.env);
}, 600_000);
afterAll(async () => {
  await product.close();
  expect((await db.stats()).CountOfTombstones).toBe(0);
});

test("ordinary patches do what they say, by id and by query", async () => {
  expect(ORDINARY.length).toBeGreaterThanOrEqual(40);
  for (const [n, [script, field, value]] of ORDINARY.entries()) {
    const [one, two] = [`orders/one-${n}`, `orders/two-${n}`];
    await db.put("Orders", { [one]: ORDER, [two]: ORDER });
    await product.apply("patch_document", { id: one, script, parameters: PARAMETERS });
    await product.apply("patch_by_query", {
      query: `from Orders where id() = '${two}'`,
      script,
      parameters: PARAMETERS,
    });
    expect([script, (await db.get(one))[field], (await db.get(two))[field]]).toEqual([script, value, value]);
  }
});

test("a preview shows the diff and changes nothing", async () => {
  const before = [await fingerprint(db), await db.http("GET", "/tasks").then((all) => all.OngoingTasks)];
  const script = "this.Status = 'x'; delete this.Legacy; incrementCounter(this, 'n')";
  const { preview } = await product.ok("preview_patch_document", { id: "orders/2", script });
  expect(preview).toMatchObject({ removed_fields: ["Legacy"], before: { Status: "open" }, after: { Status: "x" } });
  expect(preview.diff).toContain('- "Status": "open",\n+ "Status": "x",');
  expect(preview.side_effects.IncrementCounter).toHaveLength(1);
  const many = await product.ok("preview_patch_by_query", {
    query: "from Orders where startsWith(id(), 'orders/') limit 4",
    script,
  });
  expect(many.preview.total).toBe(4);
  expect(many.preview.samples.map((sample) => sample.after.Status)).toEqual(["x", "x", "x"]);
  expect(
    (await product.ok("preview_put_document", { id: "companies/1", document: {} })).preview.removed_fields,
  ).toEqual(["Name"]);
  await product.ok("preview_put_index", INDEX);
  await product.ok("preview_update_ai_task", { task: "summarise", configuration: { Prompt: "New" } });
  await product.ok("preview_toggle_ai_task", { task: "embed", enabled: true });
  expect(await product.call("write_patch_document", PATCH)).toMatchObject({ code: "confirmation_required" });
  const failing = await product.call("preview_patch_document", { id: "orders/2", script: "this.No.Such = 1" });
  expect([failing.code, failing.confirmationToken]).toEqual(["server_error", undefined]);
  expect([await fingerprint(db), await db.http("GET", "/tasks").then((all) => all.OngoingTasks)]).toEqual(before);
});

test("a patch by query can load, declare and limit", async () => {
  await db.put("Carts", { "carts/1": ORDER, "carts/2": ORDER, "carts/3": ORDER });
  const query =
    "declare function shout(s) { return s.toUpperCase() } from Carts as o load o.Company as c update { o.Name = shout(c.Name) } limit 2";
  expect(await product.apply("patch_by_query", { query })).toMatchObject({ processed: 2, preview: { total: 2 } });
  expect([(await db.get("carts/2")).Name, (await db.get("carts/3")).Name]).toEqual(["ACME", undefined]);
});

test("a concurrent change stops each kind of write", async () => {
  await db.put("Notes", { "notes/1": {} });
  const notes = { query: "from Notes", script: "this.Mine = 1" };
  const races = [
    ["put_document", { id: "notes/1", document: { Mine: 1 } }, () => touch("notes/1")],
    ["put_document", { id: "notes/2", document: { Mine: 1 } }, () => db.put("Notes", { "notes/2": {} })],
    ["patch_document", { id: "notes/1", script: "this.Mine = 1" }, () => touch("notes/1")],
    ["patch_by_query", notes, () => touch("notes/1")],
    ["patch_by_query", notes, () => db.put("Notes", { "notes/3": {} })],
    [
      "put_index",
      INDEX,
      () => db.http("PUT", "/indexes", { Indexes: [{ Name: INDEX.name, Maps: ["map('Notes', n => ({ A: n.A }))"] }] }),
    ],
    [
      "toggle_ai_task",
      { task: "summarise", enabled: false },
      () => product.apply("update_ai_task", { task: "summarise", configuration: { Prompt: "Other" } }),
    ],
  ];
  for (const [name, input, race] of races) {
    const write = await product.prepare(name, input);
    await race();
    expect([name, await write()]).toMatchObject([
      name,
      { code: "conflict", error: expect.stringContaining("Nothing changed") },
    ]);
  }
  expect((await db.http("POST", "/queries", { Query: "from Notes filter Mine = 1" })).Results).toEqual([]);

  const { document } = await product.ok("read_document", { id: "notes/1" });
  await touch("notes/1");
  expect(await product.call("preview_put_document", { id: "notes/1", document })).toMatchObject({ code: "conflict" });
});

test("a token works once, for its own arguments, until it expires", async () => {
  const write = await product.prepare("patch_document", PATCH);
  expect((await write({ ...PATCH, id: "orders/3" })).error).toContain("other arguments");
  expect((await write()).ok).toBe(true);
  expect((await write()).error).toContain("already used");

  const hurried = await open({ ...db.env, RAVENDB_APPROVAL_TTL_SECONDS: "1" });
  const late = await hurried.prepare("patch_document", PATCH);
  await Bun.sleep(1_100);
  expect(await late()).toMatchObject({ code: "refused", error: expect.stringContaining("has expired") });
  expect((await db.get(PATCH.id)).Edits).toBe(1);
  await hurried.close();
});

test("production is locked until use_connection unlocks it, and any switch locks it again", async () => {
  const live = await createShop(server);
  const { ok, call, prepare, apply, close } = await open({
    ...db.env,
    RAVENDB_PROD_URLS: server.url,
    RAVENDB_PROD_DATABASE: live.name,
  });
  const fromDev = await prepare("patch_document", PATCH);
  await ok("use_connection", { environment: "prod" });
  expect(await ok("read_document", { id: "orders/2" })).toMatchObject({
    database: live.name,
    production: expect.stringContaining("PRODUCTION"),
  });
  const locked = await ok("preview_patch_document", PATCH);
  expect([locked.confirmationToken, locked.hint]).toEqual([undefined, expect.stringContaining("locked")]);
  expect(await call("write_patch_document", PATCH)).toMatchObject({
    code: "refused",
    error: expect.stringContaining("locked"),
  });
  await ok("use_connection", { allowProdWrites: true });
  expect((await fromDev()).code).toBe("refused");
  expect((await apply("patch_document", PATCH)).production).toContain("PRODUCTION");
  const pending = await prepare("patch_document", PATCH);
  await ok("use_connection", { environment: "prod" });
  expect((await pending()).error).toContain("voided");
  expect((await live.get(PATCH.id)).Edits).toBe(1);
  await close();
});

test("large numbers stay exact, and a patch that would round one is refused", async () => {
  const numbers = '"Id":9007199254740993,"Price":1.10,"Rate":0.1234567890123456789012345,"Ticks":[638400000000000001]';
  await product.apply("put_document", { id: "numbers/1", collection: "Numbers", document: `{${numbers}}` });
  await product.apply("patch_document", { id: "numbers/1", script: "this.Note = 'x'" });
  expect((await db.raw("GET", "/docs?id=numbers/1")).text).toContain(numbers);
  expect(await product.text("read_document", { id: "numbers/1" })).toContain(numbers);
  expect(await product.text("read_query", { query: "from Numbers" })).toContain(numbers);
  for (const script of ["this.Ticks.push(1)", "this.Copy = this.Id"]) {
    expect(await product.call("preview_patch_document", { id: "numbers/1", script })).toMatchObject({
      code: "refused",
      error: expect.stringContaining("round"),
    });
  }
});

test("a document that is read, edited and put back keeps its metadata, counters and attachments", async () => {
  await db.http("PATCH", "/docs?id=orders/1", {
    Patch: { Script: "this['@metadata'].Owner = 'a'; this['@metadata']['@expires'] = '2099-01-01T00:00:00Z'" },
  });
  const { document } = await product.ok("read_document", { id: "orders/1" });
  const { preview } = await product.apply("put_document", {
    id: "ORDERS/1",
    document: { ...document, Status: "edited" },
  });
  expect(preview.changed_fields).toEqual(["Status"]);
  await product.apply("put_document", {
    id: "orders/1",
    document: { Status: "bare", "@metadata": { "@expires": null } },
  });
  const metadata = (await db.get("orders/1"))["@metadata"];
  expect(metadata).toMatchObject({
    "@collection": "Orders",
    Owner: "a",
    "@counters": ["likes"],
    "@timeseries": ["Pulse"],
    "@attachments": [{ Name: "file" }],
  });
  expect(metadata["@expires"]).toBeUndefined();
});

test("an index can be replaced, and keeps its field options", async () => {
  const counts = {
    name: "Orders/Count",
    maps: ["map('Orders', o => ({ Status: o.Status, N: 1 }))"],
    reduce: "groupBy(x => x.Status).aggregate(g => ({ Status: g.key, N: g.values.reduce((n, x) => n + x.N, 0) }))",
  };
  await product.apply("put_index", { ...counts, fields: { Status: { Indexing: "Exact" } } });
  const { preview } = await product.apply("put_index", {
    ...counts,
    maps: ["map('Carts', o => ({ Status: o.Status, N: 1 }))"],
  });
  expect([preview.action, preview.changed_fields, preview.removed_fields]).toEqual(["replace", ["Maps"], undefined]);
  const query = "from index 'Orders/Count'";
  await until(async () => (await product.ok("read_query", { query, waitForNonStale: true })).results[0]?.N === 3);
  expect((await product.call("preview_patch_by_query", { query, script: "this.A = 1" })).code).toBe("refused");
});

test("settings allow put() and auto-indexes", async () => {
  const { apply, ok, close } = await open({
    ...db.env,
    RAVENDB_ALLOW_SCRIPT_PUT: "true",
    RAVENDB_ALLOW_AUTO_INDEXES: "true",
  });
  const script = "put('copies/1', { From: id(this), '@metadata': { '@collection': 'Copies' } })";
  expect((await apply("patch_document", { id: "orders/3", script })).preview.side_effects.PutDocument).toHaveLength(1);
  expect(await ok("read_query", { query: "from Copies where From = 'orders/3'", waitForNonStale: true })).toMatchObject(
    { total: 1, index: "Auto/Copies/ByFrom" },
  );
  await close();
});

test("reads fail over, and a write whose answer is lost is not sent again", async () => {
  const proxy = await startProxy(Number(new URL(server.url).port));
  const urls = [await freePort(), proxy.port].map((port) => `http://127.0.0.1:${port}`);
  const { ok, prepare, close } = await open({ ...db.env, RAVENDB_DEV_URLS: [...urls, server.url].join(",") });
  expect((await ok("read_database_health")).target).toBe(urls[1]);
  const write = await prepare("patch_document", { ...PATCH, id: "orders/4" });
  proxy.onReply = (chunk, link) => (chunk.includes("Patched") ? link.cut() : link.client.write(chunk));
  expect((await write()).code).toBe("outcome_unknown");
  expect((await db.get("orders/4")).Edits).toBe(1);
  proxy.stop();
  expect((await ok("read_database_health")).target).toBe(server.url);
  await close();
});

test("the command line checks, previews and writes, and leaves an audit line without values", async () => {
  const run = (...args) => runProduct(["--engines", "ravendb", ...args], { env: db.env });
  expect(await run("check")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`connected to ${server.url} 7.2.7`),
  });
  const input = JSON.stringify({ id: "orders/5", script: "this.Status = 'private-value'" });
  expect((await run("call", "write_patch_document", input)).code).toBe(1);
  const { code, stderr } = await run("call", "write_patch_document", input, "--yes");
  expect([code, (await db.get("orders/5")).Status]).toEqual([0, "private-value"]);
  expect(JSON.parse(stderr)).toMatchObject({ audit: "write", outcome: "ok", keys: ["orders/5"], database: db.name });
  expect(stderr).not.toContain("private-value");
});
