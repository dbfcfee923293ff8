import { afterAll, expect, test } from "bun:test";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startProcess, until } from "../support/process.ts";
import { productCommand, runProduct } from "../support/product.ts";
import { startRedis } from "../support/redis.ts";
import { scripted, site, startEverything, tool } from "./fixtures.ts";

/** Stands in for Infinity and for the model hub. Its vectors know three topics. */
const TOPICS = [/car|vehicle/, /rain|weather/, /song|music/];
const service = { requests: [], isDown: false, mostTexts: Infinity, busyFor: 0 };
const http = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    const path = new URL(request.url).pathname;
    const body = request.method === "POST" ? await request.json() : {};
    service.requests.push({ path, authorization: request.headers.get("authorization"), ...body });
    if (path === "/config_dump") return Response.json(service.dump);
    if (path === "/models") return Response.json({ data: [{ id: "intfloat/e5-large-v2" }] });
    if (service.isDown || path !== "/embeddings") return new Response("no", { status: 503 });
    if (service.busyFor > 0 && service.busyFor--) return new Response("slow down", { status: 429 });
    if (body.input.length > service.mostTexts) return new Response("batch size is invalid", { status: 400 });
    const embed = (text, index) => ({ index, embedding: [...TOPICS.map((topic) => Number(topic.test(text))), 0.1] });
    return Response.json({ data: body.input.map(embed).reverse() });
  },
});
const redis = await startRedis();
afterAll(() => Promise.all([http.stop(true), redis.stop()]));
const endpoint = { EMBEDDING_URL: http.url.origin, EMBEDDING_MODEL: "", EMBEDDING_API_KEY: "embedding-key-1" };
const tools = [tool("rent", "Hire a vehicle"), tool("forecast", "Tell the weather"), tool("play", "Play music")];
const filesIn = (cache) =>
  readdirSync(cache, { recursive: true })
    .filter((file) => file.endsWith(".index"))
    .map((file) => join(cache, file));

test("it lists every page, and embeds only what changed", async () => {
  const many = Array.from({ length: 25 }, (_, at) => ({ name: `item${at}`, uri: `x://${at}` }));
  const shop = scripted({ tools: [...tools, null, { name: 5 }], prompts: many, resources: many, pageSize: 2 });
  const place = site({ shop }, endpoint);
  expect((await place.run("index")).stdout).toContain("[1/1] shop: 3 tools, 25 prompts, 25 resources; 3 embedded");
  expect(service.requests.at(-1)).toMatchObject({
    model: "intfloat/e5-large-v2",
    authorization: "Bearer embedding-key-1",
  });
  expect((await place.run("index")).stdout).toContain("; 0 embedded");
  shop.write({ tools: [tools[0], tool("play", "Play a song")] });
  place.write({ shop: { ...shop.entry, env: { MODE: "new" } } });
  expect((await place.run("index")).stdout).toContain("2 tools, 0 prompts, 0 resources; 1 embedded");
  expect(service.requests.at(-1).input).toEqual(["passage: play", "passage: Play a song"]);
  expect((await place.run("index", "--rebuild")).stdout).toContain("; 2 embedded");
  place.write({});
  await place.run("index");
  expect(filesIn(place.cache)).toEqual([]);
});

test("with an index in place, launch and search start no upstream, and the search goes by meaning", async () => {
  const shop = scripted({ tools, prompts: [{ name: "hello" }] });
  const place = site({ shop }, { ...endpoint, DMCP_TOP_K: "2", DMCP_MIN_SCORE: "0.3" });
  await place.run("index");
  const gateway = await place.serve();
  expect(await gateway.found("will it rain")).toEqual(["shop/forecast"]);
  expect(service.requests.at(-1).input).toEqual(["query: will it rain"]);
  expect(await gateway.found("rent forecast play car rain song")).toHaveLength(2);
  expect((await gateway.client.listPrompts()).prompts).toEqual([{ name: "shop__hello" }]);
  expect(shop.received("start")).toHaveLength(1);

  service.isDown = true;
  const byWords = await gateway.search("shop/forecast");
  service.isDown = false;
  expect(byWords.tools[0].tool).toBe("forecast");
  expect(byWords.ranking).toMatch(/By words only.*HTTP 503/);
  await gateway.close();
});

test("a service that takes ten texts a request, and is busy at first, embeds everything", async () => {
  const place = site({ shop: scripted({ tools: Array.from({ length: 40 }, (_, at) => tool(`t${at}`)) }) }, endpoint);
  Object.assign(service, { mostTexts: 10, busyFor: 2 });
  expect(await place.run("index")).toMatchObject({ code: 0, stdout: expect.stringContaining("; 40 embedded") });
  Object.assign(service, { mostTexts: Infinity, isDown: true });
  expect(await place.run("index", "--rebuild")).toMatchObject({ code: 1, stdout: expect.stringContaining("HTTP 503") });
  service.isDown = false;
});

test("a server's instructions come with its first search result, from the index and without credentials", async () => {
  const shop = scripted(
    { tools, instructions: "Rent first, with sk-shop-token-1." },
    { env: { API_KEY: "sk-shop-token-1" } },
  );
  const place = site({ shop, other: scripted({ tools: [tool("bake")], instructions: "x".repeat(90_000) }) });
  await place.run("index");
  const gateway = await place.serve();
  expect((await gateway.search("rent")).instructions).toEqual({ shop: "Rent first, with ***." });
  expect((await gateway.search("music")).instructions).toBeUndefined();
  expect(await gateway.search("bake")).toMatchObject({
    tools: [{ input_schema: {} }],
    instructions: { other: expect.stringMatching(/^x{4000,5000} \[cut\]$/) },
  });
  expect(shop.received("start")).toHaveLength(1);
  await gateway.close();
});

test("an index of version 0.1.0 is used as it is", async () => {
  const shop = scripted({ tools });
  const place = site({ shop });
  await place.run("index");
  const fingerprint = Bun.SHA256.hash(JSON.stringify({ transport: "stdio", ...shop.entry, env: {} }), "hex").slice(
    0,
    16,
  );
  const listing = { tools: [tool("bake")], prompts: [], resources: [], resourceTemplates: [] };
  writeFileSync(filesIn(place.cache)[0], `${JSON.stringify({ format: 1, fingerprint, listing, keys: [] })}\n`);
  const gateway = await place.serve();
  expect(await gateway.found("bake")).toEqual(["shop/bake"]);
  expect(shop.received("start")).toHaveLength(1);
  await gateway.close();
});

test("only the indexer asks the hub, and without a model both say that they rank by words", async () => {
  const place = site({ shop: scripted({ tools }) }, { EMBEDDING_MODEL: "", HF_ENDPOINT: http.url.origin });
  service.requests = [];
  const gateway = await place.serve();
  expect((await gateway.search("music")).ranking).toContain("Run mcp-redis index");
  await gateway.close();
  expect(service.requests).toEqual([]);
  expect(await place.run("index")).toMatchObject({ code: 0, stdout: expect.stringMatching(/words only.*HTTP 503/) });
  expect(readdirSync(join(place.cache, "models"))).toEqual([]);
});

test("the index holds no credentials, a new token keeps it, and a damaged one is rebuilt", async () => {
  const shop = scripted({ tools: [tool("rent", "Uses sk-first-token-1")] }, { env: { API_KEY: "sk-first-token-1" } });
  const place = site({ shop });
  await place.run("index");
  const [file] = filesIn(place.cache);
  expect(readFileSync(file, "latin1")).not.toMatch(/sk-first|scripted-server/);
  place.write({ shop: { ...shop.entry, env: { API_KEY: "sk-second-token-2" } } });
  for (const starts of [1, 2]) {
    const gateway = await place.serve();
    expect(await gateway.found("rent")).toEqual(["shop/rent"]);
    expect(shop.received("start")).toHaveLength(starts);
    await gateway.close();
    writeFileSync(file, readFileSync(file).subarray(0, 40));
  }
});

test("--interval follows the servers and their file, and a running gateway follows the index", async () => {
  const shop = scripted({ tools });
  const place = site({ shop });
  await place.run("index");
  const gateway = await place.serve();
  const indexer = startProcess([...productCommand(), "index", "--servers", place.file, "--interval", "1"], {
    env: place.env,
  });
  shop.write({ tools: [tool("bake")] });
  await until(async () => (await gateway.found("bake")).length > 0);
  writeFileSync(place.file, "{ half");
  await Bun.sleep(1_200);
  place.write({ shop, second: scripted({ tools }) });
  await until(() => filesIn(place.cache).length === 2);
  indexer.kill();
  expect(await indexer.exited).toBe(0);
  await gateway.close();
});

test("--index redis is shared, keeps to its prefix, and uses vector sets where Redis has them", async () => {
  const flags = ["--index", "redis", ...redis.flags];
  const shop = scripted({ tools });
  expect((await site({ shop }, endpoint).run("index", ...flags, "--read-only")).code).toBe(2);
  expect(await redis.client.dbsize()).toBe(0);
  expect((await site({ shop }, endpoint).run("index", ...flags)).stdout).toContain("3 embedded");
  const keys = await redis.client.keys("*");
  expect(keys.every((key) => key.startsWith("mcp-redis:index:"))).toBe(true);

  const gateway = await site({ shop }, endpoint).serve(...flags);
  expect((await gateway.found("a car"))[0]).toBe("shop/rent");
  expect(shop.received("start")).toHaveLength(1);
  const hasVectorSets = (await redis.client.call("COMMAND", "INFO", "VSIM"))[0] !== null;
  expect(keys).toHaveLength(hasVectorSets ? 3 : 2);
  expect(/cmdstat_vsim/i.test(await redis.client.info("commandstats"))).toBe(hasVectorSets);

  await site({}, endpoint).run("index", ...flags);
  expect(await redis.client.dbsize()).toBe(0);
  await redis.kill();
  expect((await gateway.found("a song"))[0]).toBe("shop/play");
  await gateway.close();
  expect((await site({ shop }).run("index", ...flags)).code).toBe(1);
});

test("Agent Gateway's config dump names SSE servers, and can name no program", async () => {
  const upstream = await startEverything("sse");
  const env = { ...site({}).env, MCP_GATEWAY_URL: `${http.url.origin}/config_dump` };
  service.dump = { binds: [{ address: `[::]:${upstream.port}`, listeners: { first: { name: "listener-demo" } } }] };
  expect((await runProduct(["index"], { env })).stdout).toMatch(/demo: \d\d tools/);
  service.dump = { mcpServers: { shop: scripted({ tools }).entry } };
  expect(await runProduct(["index"], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no config dump"),
  });
  await upstream.kill();
});
