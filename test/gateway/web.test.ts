import { afterAll, expect, test } from "bun:test";
import { createServer } from "node:net";
import { productCommand, runProduct } from "../support/product.ts";
import { scripted, site, tool } from "./fixtures.ts";

/** The first part of the path says how it fails. */
const http = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch({ url, headers }) {
    const how = new URL(url).pathname.split("/")[1];
    if (how === "huge") return new Response(" ".repeat(17_000_000));
    if (how === "loop") return Response.redirect(url);
    if (how === "echo") return new Response(`bad ${url} ${headers.get("authorization")}`, { status: 401 });
    return new Response("", { status: Number(how) });
  },
});
const garbled = createServer((socket) => socket.on("error", () => {}).end("no HTTP\r\n\r\n"));
await new Promise((resolve) => garbled.listen(0, "127.0.0.1", resolve));
afterAll(() => Promise.all([http.stop(true), garbled.close()]));
const { host, origin } = http.url;
const shop = scripted({ tools: [tool("rent")] });

test.each(["HF_ENDPOINT", "EMBEDDING_URL", "MCP_GATEWAY_URL"])("no failure shows a credential of %s", async (name) => {
  for (const url of [
    `http://u:hubpass-123@${host}/404`,
    `http://hubpass-123@${host}/503`,
    `http://u:hubpass-123@${host}/loop`,
    `http://${host}/echo?api_key=hubpass-123`,
    `http://u:hubpass-123@127.0.0.1:${garbled.address().port}/?token=hubpass-456`,
  ]) {
    const place = site({ shop }, { EMBEDDING_MODEL: "a/b", EMBEDDING_API_KEY: "hubpass-789", [name]: url });
    const { stdout, stderr } = await (name === "MCP_GATEWAY_URL"
      ? runProduct(["index"], { env: place.env })
      : place.run("index"));
    expect(stdout + stderr).toMatch(/words only|Cannot read/);
    expect(stdout + stderr).not.toContain("hubpass");
  }
});

test("check shows no credential of an address", async () => {
  const url = `http://u:hubpass-123@${host}/echo?api_key=hubpass-456`;
  const { code, stdout } = await site({ shop }, { EMBEDDING_MODEL: "m", EMBEDDING_URL: url, HF_ENDPOINT: url }).run(
    "check",
  );
  expect([code, stdout]).toEqual([1, expect.stringMatching(/Ranking: FAILED.*HTTP 401/)]);
  expect(stdout).not.toContain("hubpass");
});

test("an embedding service's answer has a limit", async () => {
  const { stdout } = await site({ shop }, { EMBEDDING_MODEL: "m", EMBEDDING_URL: `${origin}/huge` }).run("index");
  expect(stdout).toMatch(/words only.*larger than 16 MB/);
});

test("a remote server's failure names the status", async () => {
  const { stdout } = await site({ remote: { url: `${origin}/502` } }).run("index");
  expect(stdout).toContain("cannot be reached: HTTP 502.");
});

test("long numbers in a structured result keep their digits", async () => {
  const structured = '{"id":9007199254740993,"more":[-12345678901234567891,1234567890.1234567891,7]}';
  const { file, env } = site({ shop: scripted({ tools: [tool("rent")], structured }) });
  const gateway = Bun.spawn([...productCommand(), "gateway", "--servers", file], {
    env: { PATH: process.env.PATH, ...env },
    stdin: "pipe",
    stderr: "ignore",
  });
  const params = { name: "call_read_tool", arguments: { server: "shop", tool: "rent", arguments: { act: "digits" } } };
  gateway.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
  const { value } = await gateway.stdout.getReader().read();
  gateway.kill();
  await gateway.exited;
  expect(Buffer.from(value).toString()).toContain(structured);
});
