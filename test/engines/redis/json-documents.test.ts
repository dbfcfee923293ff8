// No server with RedisJSON is packaged, so a mock answers as the module's documentation says.
import { afterAll, expect, test } from "bun:test";
import { startModulesMock } from "../../support/modules.ts";
import { allPages, confirmed } from "../../support/paging.ts";
import { connect } from "../../support/product.ts";
import { plainClient } from "../../support/redis.ts";

const DOCUMENT = { user: { name: "Ada", 0: "a name" }, tags: ["a", "b"], log: ["x".repeat(2_000_000)] };
const { flags, received } = await startModulesMock();
const client = plainClient({ port: Number(flags[1]) });
await client.call("JSON.SET", "doc", "$", JSON.stringify(DOCUMENT));
const WIDE = Object.fromEntries(Array.from({ length: 2_000 }, (_, at) => [`member ${at}`, "x".repeat(600)]));
await client.call("JSON.SET", "wide", "$", JSON.stringify(WIDE));
await client.call("JSON.SET", "small", "$", JSON.stringify({ env: [{ name: "DB_PASSWORD", value: "hunter2" }] }));
client.disconnect();
received.length = 0;

const { call, close } = await connect(flags);
afterAll(close);
const get = (path) => call("redis_get_value", { key: "doc", path });

test("a pointer reaches names and indexes, and a large document is outlined instead of fetched", async () => {
  expect([(await get("/user/0")).value, (await get("/tags/1")).value]).toEqual(['"a name"', '"b"']);
  expect((await get("/tags/2")).path_exists).toBe(false);
  expect((await get()).outline).toEqual({
    type: "object",
    length: 3,
    members: [{ name: "user" }, { name: "tags" }, { name: "log" }],
  });
});

test("an object with 2,000 large members gives all its names, in pages", async () => {
  const pages = await allPages(call, "redis_get_value", { key: "wide" });
  expect(pages.flatMap(({ outline }) => outline.members.map(({ name }) => name))).toEqual(Object.keys(WIDE));
});

test("a small document is masked as a whole before a path takes a part", async () => {
  const { value } = await call("redis_get_value", { key: "small", path: "/env/0/value" });
  expect(value).toStartWith('"[masked:password:');
});

test("an edit names one member, and its path stays text", async () => {
  const set = (path) => confirmed(call, "redis_set_json", { key: "doc", path, value: "1.10" });
  for (const path of ["/user/name", "/user/*", "/tags/-"]) expect((await set(path)).ok).toBe(true);
  for (const path of ["/no/parent", '/user/"]..["name']) expect((await set(path)).code).toBe("invalid_arguments");
  expect(received.filter(([name]) => name === "JSON.SET" || name === "JSON.ARRAPPEND")).toEqual([
    ["JSON.SET", "doc", '$["user"]["name"]', "1.10"],
    ["JSON.SET", "doc", '$["user"]["*"]', "1.10"],
    ["JSON.ARRAPPEND", "doc", '$["tags"]', "1.10"],
  ]);
});
