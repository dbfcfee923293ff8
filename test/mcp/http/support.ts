import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { startProcess, until } from "../../support/process.ts";
import { callerOf, productCommand, productEnv } from "../../support/product.ts";

export const TOKEN = "a-token-for-the-tests";
export const HEADERS = {
  authorization: `Bearer ${TOKEN}`,
  accept: "application/json, text/event-stream",
  "content-type": "application/json",
};
export const INITIALIZE = {
  id: 0,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } },
};

/** Starts the product on a free loopback port. */
export async function startHttp(args = [], { env = {}, command = productCommand() } = {}) {
  const child = startProcess([...command, "--http", "0", ...args], {
    env: productEnv({ HTTP_TOKEN: TOKEN, ...env }),
    stderr: "pipe",
  });
  let stderr = "";
  (async () => {
    for await (const chunk of child.stderr) stderr += Buffer.from(chunk);
  })();
  await until(() => stderr.includes("/mcp\n") || child.exitCode !== null, "the HTTP server");
  const url = /Serving MCP at (\S+)/.exec(stderr)?.[1];
  if (!url) throw new Error(stderr);
  return { url, process: child, stderr: () => stderr };
}

/** Connects the SDK's client. */
export async function connectHttp(url, options = {}) {
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: { authorization: HEADERS.authorization }, ...options },
  });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  return { client, transport, call: callerOf(client), close: () => client.close() };
}

export function post(url, message, headers = {}, options = {}) {
  const body = JSON.stringify({ jsonrpc: "2.0", ...message });
  return fetch(url, { method: "POST", headers: { ...HEADERS, ...headers }, body, ...options });
}

/** The messages of an event stream, once it has ended. */
export async function eventsOf(response) {
  return [...(await response.text()).matchAll(/^data: (.+)$/gm)].map((match) => JSON.parse(match[1]));
}

/** A session driven by bare requests, for what a well-behaved client never sends. */
export async function bareSession(url) {
  const response = await post(url, INITIALIZE);
  if (!response.ok) throw new Error(await response.text());
  await response.text();
  const own = { "mcp-session-id": response.headers.get("mcp-session-id") };
  return {
    post: (message, headers = {}, options = {}) => post(url, message, { ...own, ...headers }, options),
    send: (options) => fetch(url, { headers: { ...HEADERS, ...own }, ...options }),
  };
}
