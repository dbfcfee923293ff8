import { afterAll, expect, test } from "bun:test";
import { isRunning, until } from "../support/process.ts";
import { jsonOf, scripted, site, textOf, tool } from "./fixtures.ts";

const tools = [tool("Look"), tool("change", "change", false)];
const moody = scripted({ tools, onStart: "banner" }, { env: { API_TOKEN: "sk-upstream-4711" } });
const steady = scripted({ tools });
const gateway = await site({ moody, steady }).serve("--gateway-call-timeout-ms", "1500");
afterAll(gateway.close);
const callsTo = (server) => server.received("tools/call").length;

test.each([
  ["crash", "read", "unavailable", /went away.*exited with code 3.*out of cheese \*\*\*/],
  ["crash", "write", "outcome_unknown", /exited with code 3/],
  ["hang", "read", "timeout", /no answer within 1500 ms/],
  ["freeze", "write", "outcome_unknown", /no answer within 1500 ms/],
  ["rubbish", "read", "timeout", /not MCP: "<html>oops"/],
  ["flood", "read", "unavailable", /flooding/],
  ["nonsense", "read", "server_error", /no tool result/],
  ["error", "write", "server_error", /Server moody answered: quota spent/],
])("%s in a %s gives %s, is not repeated, and stops nothing else", async (act, effect, code, message) => {
  const before = callsTo(moody);
  const failing = gateway[effect]("moody", effect === "read" ? "Look" : "change", { act });
  expect((await gateway.read("steady", "Look")).isError).toBeUndefined();
  expect(jsonOf(await failing)).toMatchObject({ ok: false, code, error: expect.stringMatching(message) });
  expect(textOf(await gateway.read("moody", "Look"))).toContain('"name":"Look"');
  expect(callsTo(moody)).toBe(before + 2);
  expect(gateway.stderr()).not.toContain("sk-upstream");
});

test("cancellation reaches the upstream", async () => {
  const abort = new AbortController();
  const before = callsTo(steady);
  const call = gateway.read("steady", "Look", { act: "hang" }, { signal: abort.signal }).catch(() => {});
  await until(() => callsTo(steady) > before);
  abort.abort();
  await call;
  const { params } = await until(() => steady.received("notifications/cancelled")[0]);
  expect(params).toEqual({ requestId: steady.received("tools/call").at(-1).id, reason: "was told to cancel the call" });
});

test("a result within the limit passes whole, and arguments keep their digits", async () => {
  expect(await gateway.read("steady", "Look", { act: "small" })).toEqual({
    content: [{ type: "text", text: "x".repeat(3_000) }],
    structuredContent: { n: 1 },
    _meta: { own: true },
    isError: true,
  });
  const exact = '{"id":12345678901234567891,"none":null}';
  expect(textOf(await gateway.read("steady", "Look", exact))).toContain(exact);
});

test("a call does not wait for a list of resources that never comes", async () => {
  const served = await site({ slow: scripted({ tools, ignores: "resources/list" }) }).serve();
  expect(textOf(await served.read("slow", "Look", {}, { timeout: 10_000 }))).toContain("Look");
  await served.close();
});

test("a mistaken call is told what was meant", async () => {
  expect(jsonOf(await gateway.read("stedy", "Look")).error).toContain("Did you mean steady?");
  expect(jsonOf(await gateway.read("steady", "look")).error).toContain("Did you mean Look?");
  expect(jsonOf(await gateway.read("steady", "Look", [1])).code).toBe("invalid_arguments");
  expect((await gateway.search("  ")).code).toBe("invalid_arguments");
  await expect(gateway.client.callTool({ name: "Look" })).rejects.toMatchObject({ code: -32602 });
});

test("servers that cannot start are each named with the cause, and the rest are indexed", async () => {
  const place = site({
    crashes: scripted({ onStart: "crash" }),
    hangs: scripted({ onStart: "hang" }),
    babbles: scripted({ onStart: "rubbish" }),
    endless: scripted({ tools, endless: true }),
    absent: { command: "no-such-program" },
    unset: { command: "x", env: { KEY: "${NOT_SET}" } },
    steady: scripted({ tools }),
  });
  const flags = ["--gateway-connect-timeout-ms", "2000"];
  const { stdout, code } = await place.run("index", ...flags);
  expect(code).toBe(0);
  for (const line of [
    /crashes: FAILED.*exited with code 3.*out of cheese/,
    /hangs: FAILED.*no answer within 2000 ms/,
    /babbles: FAILED.*not MCP/,
    /endless: FAILED.*do not end/,
    /absent: FAILED.*no-such-program was not found/,
    /unset: FAILED.*needs the variable NOT_SET/,
    /holds 2 tools of 7 servers; 6 failed/,
  ]) {
    expect(stdout).toMatch(line);
  }
  const served = await place.serve(...flags);
  const { tools: found, unavailable } = await served.search("look");
  expect(found).toHaveLength(1);
  expect(unavailable.map((each) => each.server)).toContain("absent");
  await served.close();
  expect((await site({ absent: { command: "no-such-program" } }).run("index")).code).toBe(1);
});

test("a write over HTTP whose connection breaks is sent once", async () => {
  let calls = 0;
  const listener = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: {
      data(socket, bytes) {
        const body = String(bytes).split("\r\n\r\n").at(-1);
        if (body === "" && String(bytes).startsWith("POST")) return;
        const { id, method, params } = JSON.parse(body || "{}");
        if (method === "tools/call" && ++calls) return void socket.terminate();
        const hello = {
          protocolVersion: params?.protocolVersion,
          capabilities: { tools: {} },
          serverInfo: { name: "s", version: "1" },
        };
        const json =
          id === undefined
            ? ""
            : JSON.stringify({
                jsonrpc: "2.0",
                id,
                result: { initialize: hello, "tools/list": { tools } }[method] ?? {},
              });
        const status = json ? "200 OK" : method ? "202 Accepted" : "405 Method Not Allowed";
        socket.write(
          `HTTP/1.1 ${status}\r\ncontent-type: application/json\r\ncontent-length: ${json.length}\r\n\r\n${json}`,
        );
      },
    },
  });
  const served = await site({
    remote: { url: `http://127.0.0.1:${listener.port}/mcp?api_key=sk-in-the-url-1` },
  }).serve();
  const failed = await served.write("remote", "change");
  expect(jsonOf(failed).code).toBe("outcome_unknown");
  expect(textOf(failed)).not.toContain("sk-in-the-url");
  expect(calls).toBe(1);
  await served.close();
  listener.stop(true);
});

test.each(["stdin", "SIGTERM"])("upstreams end with the gateway on %s, even behind a wrapper", async (how) => {
  const stubborn = scripted({ tools, stubborn: true });
  const { command, args } = stubborn.entry;
  const served = await site({
    stubborn: { command: "/bin/sh", args: ["-c", '"$@"; true', "sh", command, ...args] },
  }).serve();
  await served.read("stubborn", "Look");
  const { pid } = stubborn.received("start").at(-1);
  expect(isRunning(pid)).toBe(true);
  if (how === "SIGTERM") process.kill(served.pid, how);
  else await served.close();
  await until(() => !isRunning(pid) && !isRunning(served.pid), "both to end", 5_000);
});
