import { afterAll, beforeAll, expect, test } from "bun:test";
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { until } from "../../support/process.ts";
import { runProduct } from "../../support/product.ts";
import { sharedRavendb, startRavendb } from "../../support/ravendb.ts";
import { makeRavendbCertificates, PASSWORD } from "../../support/ravendb-certificates.ts";
import { addAiTasks, createShop, open } from "./shop.ts";

const certificates = makeRavendbCertificates();
const { at } = certificates;
let plain: Awaited<ReturnType<typeof startRavendb>>;
let secured: typeof plain;
beforeAll(async () => {
  [plain, secured] = await Promise.all([sharedRavendb(), startRavendb({ certificates })]);
}, 600_000);
afterAll(() => secured.stop());

async function useEveryTool(server, env) {
  const db = await createShop(server, { "Indexing.MapBatchSize": "512" });
  await addAiTasks(db, server.url);
  await db.http("PUT", "/subscriptions", { Name: "feed", Query: "from Orders" });
  await db.http("POST", "/admin/periodic-backup", {
    Name: "nightly",
    Disabled: true,
    BackupType: "Backup",
    FullBackupFrequency: "0 2 * * *",
    LocalSettings: { FolderPath: at("backups") },
  });
  const { ok, apply, used, client, close } = await open({ ...db.env, ...env });

  expect((await ok("read_environments")).environments[0].ravendb.databases).toContain(db.name);
  expect(await ok("use_connection", { environment: "dev", database: db.name })).toMatchObject({ writes: "allowed" });
  expect(await ok("read_server_info")).toMatchObject({ version: "7.2.7", target: server.url, node: { NodeTag: "A" } });
  expect((await ok("read_databases")).databases).toContainEqual(
    expect.objectContaining({ name: db.name, documents: 6 }),
  );
  expect((await ok("read_database_stats")).stats).toMatchObject({ CountOfDocuments: 6, CountOfAttachments: 1 });
  expect((await ok("read_essential_stats")).stats.CountOfDocuments).toBe(6);
  expect((await ok("read_detailed_stats")).stats.CountOfCompareExchange).toBe(0);
  expect((await ok("read_collections")).collections).toEqual([
    { name: "Orders", count: 5 },
    { name: "Companies", count: 1 },
  ]);
  const sample = await ok("read_collection_sample", { collection: "Orders" });
  expect(sample).toMatchObject({
    total: 5,
    schema: { Freight: "number", OrderedAt: "date", "Lines[].Price": "integer" },
  });
  expect(sample.documents).toHaveLength(3);
  expect((await ok("read_document", { id: "companies/1" })).document.Name).toBe("Acme");
  const rows = await ok("read_query", { query: "from Orders filter Number > $n select Number", parameters: { n: 3 } });
  expect(rows.results.map((row) => row.Number)).toEqual([4, 5]);
  expect(await ok("read_database_health")).toMatchObject({ healthy: true, database: db.name });
  expect((await ok("read_ongoing_tasks")).tasks.map((task) => task.TaskName).sort()).toEqual([
    "embed",
    "feed",
    "nightly",
    "summarise",
  ]);
  expect((await ok("read_subscriptions")).subscriptions).toMatchObject([{ name: "feed", lastBatchAckTime: null }]);
  expect((await ok("read_backup_status")).backups).toMatchObject([{ TaskName: "nightly", last_run: null }]);
  expect((await ok("read_topology")).topology.Leader).toBe("A");
  expect((await ok("read_topology", { scope: "database" })).topology.Nodes).toMatchObject([{ ClusterTag: "A" }]);
  const { settings } = await ok("read_database_settings");
  expect(settings).toContainEqual({ key: "Indexing.MapBatchSize", value: "512", source: "database" });
  expect((await ok("read_database_settings", { filter: "snmp.community" })).settings).toMatchObject([{ value: "***" }]);

  await apply("put_document", { id: "companies/2", collection: "Companies", document: { Name: "Beta" } });
  await apply("patch_document", { id: "companies/2", script: "this.Name += '!'" });
  expect(await db.get("companies/2")).toMatchObject({ Name: "Beta!", "@metadata": { "@collection": "Companies" } });
  await apply("put_index", { name: "Orders/ByNumber", maps: ["map('Orders', o => ({ Number: o.Number }))"] });
  await apply("put_index", {
    name: "Broken",
    maps: ["map('Companies', c => { if (c.Name == 'Acme') throw new Error('boom'); return { N: c.Name } })"],
  });
  const query = "from index 'Orders/ByNumber' where Number > 1 update { this.Status = 'held' }";
  expect(await apply("patch_by_query", { query })).toMatchObject({
    finished: true,
    processed: 4,
    preview: { total: 4 },
  });
  expect([(await db.get("orders/1")).Status, (await db.get("orders/5")).Status]).toEqual(["open", "held"]);

  await db.indexed();
  expect((await ok("read_indexes")).indexes).toContainEqual(
    expect.objectContaining({ name: "Orders/ByNumber", entries: 5 }),
  );
  expect((await ok("read_index_definition", { name: "Orders/ByNumber" })).definition.Type).toBe("JavaScriptMap");
  expect((await ok("read_index_stats", { name: "Orders/ByNumber" })).indexes).toMatchObject([{ EntriesCount: 5 }]);
  const [broken] = await until(async () =>
    (await ok("read_index_errors")).indexes[0] ? (await ok("read_index_errors")).indexes : undefined,
  );
  expect(broken).toMatchObject({
    name: "Broken",
    latest: [{ Document: "companies/1", Error: expect.stringContaining("boom") }],
  });
  expect((await ok("read_indexing_status")).status).toBe("Running");

  expect((await ok("read_ai_tasks")).tasks.map((task) => task.name).sort()).toEqual(["embed", "summarise"]);
  await apply("update_ai_task", { task: "summarise", configuration: { Prompt: "Be brief" } });
  expect(await ok("read_ai_task", { task: "summarise" })).toMatchObject({
    state: "Disabled",
    configuration: { Prompt: "Be brief" },
  });
  const Script = "embeddings.generate({ Name: text.split(this.Name, 100) })";
  await apply("update_ai_task", { task: "embed", configuration: { EmbeddingsTransformation: { Script } } });
  expect((await apply("toggle_ai_task", { task: "embed", enabled: true })).preview.warning).toContain("cost money");
  await until(
    async () => (await db.http("GET", "/collections/stats")).Collections["@embeddings/Companies"] === 2,
    "embeddings",
    60_000,
  );
  await apply("toggle_ai_task", { task: "embed", enabled: false });
  expect(await ok("read_ai_task", { task: "embed" })).toMatchObject({
    state: "Disabled",
    configuration: { EmbeddingsTransformation: { Script } },
  });
  expect((await server.http("GET", `/admin/databases?name=${db.name}`)).Expiration).toBeNull();

  const { tools } = await client.listTools();
  expect(tools).toHaveLength(37);
  expect(tools.map((tool) => tool.name).filter((name) => !used.has(name))).toEqual(["reveal_secret"]);
  expect(await db.stats()).toMatchObject({ CountOfTombstones: 0 });
  await close();
}

test("every tool works over plain HTTP", () => useEveryTool(plain, {}));

test("every tool works over TLS, with a .pfx and a private authority", () =>
  useEveryTool(secured, {
    RAVENDB_DEV_CERT_PATH: at("rsa.pfx"),
    RAVENDB_DEV_CERT_PASSWORD: PASSWORD,
    RAVENDB_DEV_CA_PATH: at("ca.crt"),
  }));

async function serverInfo(env) {
  const base = { RAVENDB_URLS: secured.url, RAVENDB_CA_PATH: at("ca.crt"), RAVENDB_CERT_PASSWORD: PASSWORD };
  const { stdout, stderr } = await runProduct(["--engines", "ravendb", "call", "read_server_info"], {
    env: { ...base, ...env },
  });
  return stdout ? JSON.parse(stdout) : { stderr };
}

test.each([
  ["ec.pfx", ""],
  ["rsa.pem", ""],
  ["ec.crt", "ec.key"],
  ["rsa.crt", "rsa-locked.key"],
])("the certificate %s %s is accepted", async (certificate, key) => {
  const result = await serverInfo({ RAVENDB_CERT_PATH: at(certificate), RAVENDB_CERT_KEY_PATH: key && at(key) });
  expect(result).toMatchObject({ ok: true });
});

test("an unknown authority, a wrong name and an unknown client each get their cause", async () => {
  const RAVENDB_CERT_PATH = at("rsa.pfx");
  const untrusted = { code: "unavailable", hint: expect.stringContaining("ravendb.ca-path") };
  expect(await serverInfo({ RAVENDB_CERT_PATH, RAVENDB_CA_PATH: "" })).toMatchObject(untrusted);
  expect(
    await serverInfo({ RAVENDB_CERT_PATH, RAVENDB_URLS: secured.url.replace("127.0.0.1", "localhost") }),
  ).toMatchObject(untrusted);
  expect(await serverInfo({ RAVENDB_CERT_PATH: at("stranger.pfx") })).toMatchObject({
    code: "server_error",
    error: expect.stringContaining("certificate"),
  });
});

test("a certificate with read and write rights to one database can do the everyday work", async () => {
  const db = await createShop(secured);
  const Certificate = new X509Certificate(readFileSync(at("user.crt"))).raw.toString("base64");
  await secured.http("PUT", "/admin/certificates", {
    Name: "user",
    Certificate,
    SecurityClearance: "ValidUser",
    Permissions: { [db.name]: "ReadWrite" },
  });
  const { ok, call, apply, close } = await open({
    ...db.env,
    RAVENDB_CERT_PATH: at("user.pem"),
    RAVENDB_CA_PATH: at("ca.crt"),
  });
  expect((await ok("read_databases")).databases).toMatchObject([{ name: db.name }]);
  for (const name of ["server_info", "database_health", "ongoing_tasks", "topology", "ai_tasks", "backup_status"])
    await ok(`read_${name}`);
  expect((await apply("patch_by_query", { query: "from Orders update { this.A = 1 }" })).processed).toBe(5);
  expect((await apply("put_index", { name: "A", maps: ["map('Orders', o => ({ A: o.A }))"] })).created).toBe(true);
  expect((await call("read_database_settings")).hint).toContain("this right");
  await close();
});
