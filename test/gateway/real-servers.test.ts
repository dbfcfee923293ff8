import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { freePort, startProcess, tempFolder, until } from "../support/process.ts";
import { callerOf, productCommand } from "../support/product.ts";
import { everything, filesystem, jsonOf, site, startEverything, textOf, withGatewayCalls } from "./fixtures.ts";

const folder = realpathSync(tempFolder("files"));
const remotes = { sse: await startEverything("sse"), http: await startEverything("streamableHttp") };
const place = site(
  {
    local: { ...everything, env: { OWN: "${GIVEN}" } },
    sse: { type: "sse", url: remotes.sse.url },
    http: { type: "http", url: remotes.http.url },
    guessed: { url: remotes.sse.url },
    files: filesystem(folder),
  },
  { GIVEN: "for the child", REDIS_PASSWORD: "our-own-secret-1", HOME: folder },
);
const gateway = await place.serve();
beforeAll(() => until(async () => !(await gateway.search("echo")).still_indexing, "the index", 60_000));
afterAll(() => Promise.all([gateway.close(), remotes.sse.kill(), remotes.http.kill()]));

test("three tools stand for all, and the search says which servers are behind it", async () => {
  const { tools } = await gateway.client.listTools();
  expect(tools.map((tool) => [tool.name, tool.annotations.readOnlyHint])).toEqual([
    ["search_tools", true],
    ["call_read_tool", true],
    ["call_write_tool", false],
  ]);
  expect(tools[0].description).toContain("local, sse, http, guessed, files");
});

test("the same tool on several servers is one hit, led by the server that the query names", async () => {
  const { tools, ranking } = await gateway.search("sum of two numbers on sse");
  expect(tools[0]).toMatchObject({
    server: "sse",
    tool: "get-sum",
    read_only: true,
    input_schema: { required: ["a", "b"] },
  });
  expect(tools[0].alternatives.map((each) => each.server).sort()).toEqual(["guessed", "http", "local"]);
  expect(ranking).toContain("By words only");
});

describe.each(["local", "sse", "http", "guessed"])("server-everything as %s", (server) => {
  test("results keep their own form", async () => {
    expect(await gateway.read(server, "echo", { message: "hi" })).toEqual({
      content: [{ type: "text", text: "Echo: hi" }],
    });
    expect((await gateway.read(server, "get-tiny-image")).content[1]).toMatchObject({
      type: "image",
      mimeType: "image/png",
    });
    const weather = await gateway.read(server, "get-structured-content", { location: "Chicago" });
    expect(weather.structuredContent).toEqual(jsonOf(weather));
  });

  test("progress passes through", async () => {
    const steps = [];
    const onprogress = ({ progress, total }) => steps.push([progress, total]);
    await gateway.read(server, "trigger-long-running-operation", { duration: 0.3, steps: 2 }, { onprogress });
    expect(steps[0]).toEqual([1, 2]);
  });

  test("prompts pass through", async () => {
    const name = `${server}__args-prompt`;
    expect((await gateway.client.listPrompts()).prompts.map((each) => each.name)).toContain(name);
    const { messages } = await gateway.client.getPrompt({ name, arguments: { city: "Oslo" } });
    expect(messages[0].content.text).toContain("Oslo");
    const ref = { type: "ref/prompt", name: `${server}__completable-prompt` };
    const { completion } = await gateway.client.complete({ ref, argument: { name: "department", value: "Eng" } });
    expect(completion.values).toEqual(["Engineering"]);
  });
});

test("resources pass through, each under a URI of its own", async () => {
  const { resources } = await gateway.client.listResources();
  expect(new Set(resources.map((each) => each.uri)).size).toBe(resources.length);
  const same = resources.filter((each) => each.uri.endsWith("architecture.md"));
  expect(same).toHaveLength(4);
  for (const { uri } of same)
    expect((await gateway.client.readResource({ uri })).contents[0].text).toContain("Architecture");
  const { resourceTemplates } = await gateway.client.listResourceTemplates();
  const uri = resourceTemplates[0].uriTemplate.replace(/\{.*\}/, "7");
  expect((await gateway.client.readResource({ uri })).contents[0].text).toContain("Resource 7");
  await expect(gateway.client.readResource({ uri: "none://here" })).rejects.toMatchObject({ code: -32002 });
});

test("a child gets its own variables and the safe defaults, and no secret of ours", async () => {
  const variables = jsonOf(await gateway.read("local", "get-env"));
  expect(variables).toMatchObject({ OWN: "for the child", HOME: folder });
  expect(JSON.stringify(variables)).not.toMatch(/our-own-secret|GIVEN|GATEWAY_CACHE_DIR/);
});

test("a file is read, and written only through call_write_tool, which is audited", async () => {
  const path = join(folder, "note.txt");
  expect((await gateway.found("write a new file"))[0]).toBe("files/write_file");
  expect(jsonOf(await gateway.read("files", "write_file", { path, content: "x" })).code).toBe("refused");
  expect(existsSync(path)).toBe(false);
  await gateway.write("files", "write_file", { path, content: "private words" });
  expect(readFileSync(path, "utf8")).toBe("private words");
  writeFileSync(path, "changed");
  expect(textOf(await gateway.read("files", "read_text_file", JSON.stringify({ path })))).toBe("changed");
  await until(() => gateway.stderr().includes('"audit":"write","outcome":"ok","operations":["files/write_file"]'));
  expect(gateway.stderr()).not.toContain("private words");
});

test.each([
  ["sse", "sse"],
  ["http", "streamableHttp"],
])("%s: a crash in mid-call is told at once, and the next use reconnects", async (server, transport) => {
  const onprogress = () => void remotes[server].kill();
  const cut = await gateway.read(
    server,
    "trigger-long-running-operation",
    { duration: 30, steps: 300 },
    { onprogress, timeout: 10_000 },
  );
  expect(jsonOf(cut)).toMatchObject({
    code: "unavailable",
    error: expect.stringContaining(`Server ${server} went away`),
  });
  expect(jsonOf(await gateway.write(server, "echo", { message: "a" })).code).toBe("unavailable");
  expect(textOf(await gateway.read("local", "echo", { message: "b" }))).toBe("Echo: b");
  remotes[server] = await startEverything(transport, remotes[server].port);
  expect(textOf(await gateway.read(server, "echo", { message: "c" }))).toBe("Echo: c");

  await remotes[server].kill();
  remotes[server] = await startEverything(transport, remotes[server].port);
  await Bun.sleep(1_000);
  expect(textOf(await gateway.read(server, "echo", { message: "after a quiet restart" }))).toContain("quiet restart");
});

test("over HTTP each client has its own found tools, and the gateway does not index itself", async () => {
  const url = `http://127.0.0.1:${await freePort()}/mcp`;
  const headers = { authorization: "Bearer a-long-enough-test-token-0123456789" };
  const own = site({ files: filesystem(folder), me: { url, headers } }, { HTTP_TOKEN: headers.authorization.slice(7) });
  const child = startProcess(
    [...productCommand(), "gateway", "--servers", own.file, "--expose-found", "--http", new URL(url).host],
    { env: own.env },
  );
  async function join() {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
    return withGatewayCalls({ client, call: callerOf(client) });
  }
  const [first, second] = [await until(join), await join()];
  expect((await first.found("search tools or files")).every((id) => id.startsWith("files/"))).toBe(true);
  expect(await first.listed()).toContain("files__search_files");
  expect(await second.listed()).toHaveLength(3);
  expect(jsonOf(await second.read("me", "search_tools", { query: "x" })).error).toContain("no such tool");
  expect(textOf(await second.read("files", "list_allowed_directories"))).toContain(folder);
  await Promise.all([first.client.close(), second.client.close()]);
  child.kill();
  expect(await child.exited).toBe(0);
});
