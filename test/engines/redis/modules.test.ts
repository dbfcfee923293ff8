// These run on a mock, or with TEST_MODULES_URL on a server that has the real modules.
import { afterAll, expect, test } from "bun:test";
import { searchReplyOf } from "../../../src/engines/redis/read/search-reply.ts";
import { useModules } from "../../support/modules.ts";
import { confirmed, range } from "../../support/paging.ts";
import { until } from "../../support/process.ts";
import { connect } from "../../support/product.ts";

const { client, env, key, stop } = await useModules();
const { call, close } = await connect([], { env });
afterAll(() => Promise.all([close(), stop()]));
const query = (command) => call("redis_query", { command });
const stored = async (name) => JSON.parse(await client.call("JSON.GET", name));

test("JSON: a document is read at a path, changed in one member, and undone", async () => {
  const [doc, before] = [key("doc"), { tags: ["a", "b"], user: { name: "Ada" } }];
  await client.call("JSON.SET", doc, "$", JSON.stringify(before));
  expect((await call("redis_get_value", { key: doc, path: "/user/name" })).value).toBe('"Ada"');
  expect((await call("redis_get_value", { key: doc, path: "/tags/2" })).path_exists).toBe(false);
  const { undo_id } = await call("redis_set_json", { key: doc, path: "/tags/-", value: '"c"' });
  expect(await stored(doc)).toEqual({ ...before, tags: ["a", "b", "c"] });
  expect((await confirmed(call, "redis_undo", { undo_id })).ok).toBe(true);
  expect(await stored(doc)).toEqual(before);
});

test("JSON: a large document is outlined", async () => {
  await client.call("JSON.SET", key("large"), "$", JSON.stringify({ log: range(3_000, () => "x".repeat(1_000)) }));
  expect((await call("redis_get_value", { key: key("large") })).outline).toMatchObject({ members: [{ name: "log" }] });
});

test("Bloom: a filter takes an item, and comes back after a delete", async () => {
  const filter = key("filter");
  expect((await call("redis_execute", { command: `BF.ADD ${filter} seen` })).reply).toBe(1);
  const { undo_id } = await call("redis_delete_key", { key: filter });
  expect((await query(`BF.EXISTS ${filter} seen`)).reply).toBe(0);
  await confirmed(call, "redis_undo", { undo_id });
  expect((await query(`BF.EXISTS ${filter} seen`)).reply).toBe(1);
});

test("time series: deleting one with a compaction rule promises no undo", async () => {
  for (const name of ["raw", "hourly"]) await client.call("TS.CREATE", key(name));
  await client.call("TS.CREATERULE", key("raw"), key("hourly"), "AGGREGATION", "avg", 3_600_000);
  expect((await call("redis_delete_key", { key: key("raw") })).code).toBe("confirmation_required");
});

test("search: an answer keeps its RESP2 shape, and one that ran out of time is marked", async () => {
  const index = key("index");
  const COUNT = 20_000;
  await client.call("FT.CREATE", index, "ON", "JSON", "PREFIX", 1, key("n:"), "SCHEMA", "$.n", "AS", "n", "NUMERIC");
  try {
    const add = (n) => client.call("JSON.SET", key(`n:${n}`), "$", JSON.stringify({ n }));
    await add(0);
    await until(async () => (await client.call("FT.SEARCH", index, "*"))[0] === 1);
    for (const words of [
      ["FT.SEARCH", index, "*"],
      ["FT.AGGREGATE", index, "*", "LOAD", "*"],
    ]) {
      const result = await query(words.join(" "));
      expect([result.reply, result.incomplete]).toEqual([await client.call(...words), undefined]);
    }
    await Promise.all(range(COUNT, add));
    // Sorting by a field that is not SORTABLE loads every document. A server may be set to fail such a search.
    const late = await query(`FT.SEARCH ${index} * SORTBY n TIMEOUT 1`);
    expect(late.ok ? late.incomplete && String(late.warnings) : late.error).toMatch(/timeout/i);
  } finally {
    await client.call("FT.DROPINDEX", index);
  }
});

test("search: scores and a cursor keep their RESP2 places, and an older module's reply passes as it is", () => {
  const text = (...words) => words.map((word) => (typeof word === "string" ? Buffer.from(word) : word));
  const hit = [...text("id", "k", "score"), "0.5", ...text("extra_attributes", text("f", "v"), "values", [])];
  const map = [...text("total_results"), "1", ...text("results", [hit], "warning", [])];
  const flat = ["1", ...text("k", "0.5", text("f", "v"))];
  expect([map, [map, "7"], flat, [flat, "7"]].map((reply) => searchReplyOf(reply).reply)).toEqual([
    flat,
    [flat, "7"],
    flat,
    [flat, "7"],
  ]);
});
