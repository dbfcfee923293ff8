// A stdio MCP server for what real ones cannot be made to do: serve a given list, and misbehave on request.
// It reads its list from the JSON file named first, anew at each request, and appends all that it receives to FILE.log.
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const file = process.argv[2];
const script = () => JSON.parse(readFileSync(file, "utf8"));
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (value) => ({ content: [{ type: "text", text: value }] });
appendFileSync(`${file}.log`, `${JSON.stringify({ method: "start", pid: process.pid })}\n`);

function page(kind, cursor = "0") {
  const { pageSize = 50, endless, [kind]: items = [] } = script();
  const end = Number(cursor) + pageSize;
  return {
    [kind]: items.slice(Number(cursor), end),
    nextCursor: endless ? "0" : end < items.length ? String(end) : undefined,
  };
}

const acts = {
  crash() {
    console.error(`out of cheese ${process.env.API_TOKEN ?? ""}`);
    process.exit(3);
  },
  environment: () => text(JSON.stringify(process.env)),
  small: () => ({ ...text("x".repeat(3_000)), structuredContent: { n: 1 }, _meta: { own: true }, isError: true }),
  hang() {},
  freeze: () => Bun.sleepSync(600_000),
  rubbish: () => void console.log("<html>oops"),
  flood: () => void setInterval(() => process.stdout.write("y\n".repeat(5_000)), 1),
  nonsense: () => ({ content: "no list" }),
  error: (id) => void send({ id, error: { code: -32000, message: "quota spent" } }),
  big: () => ({ ...text("x".repeat(300_000)), structuredContent: { n: 1 }, _meta: { own: true }, isError: true }),
  digits(id) {
    console.log(`{"jsonrpc":"2.0","id":${id},"result":{"content":[],"structuredContent":${script().structured}}}`);
  },
  change() {
    for (const kind of ["tools", "prompts"]) send({ method: `notifications/${kind}/list_changed` });
    return text("changed");
  },
};

function answer({ id, method, params }, line) {
  if (method === "initialize") {
    const { onStart, instructions } = script();
    const capabilities = { tools: { listChanged: true }, prompts: {}, resources: {} };
    const hello = {
      protocolVersion: params.protocolVersion,
      capabilities,
      instructions,
      serverInfo: { name: "scripted", version: "1" },
    };
    if (onStart === "banner") console.log("Welcome!");
    return acts[onStart] ? acts[onStart]() : hello;
  }
  if (method === script().ignores) return;
  if (method === "ping") return {};
  if (script().answers?.[method]) return script().answers[method];
  if (method === "tools/call") return acts[params.arguments.act] ? acts[params.arguments.act](id) : text(line);
  if (/^(tools|prompts|resources)\/list$/.test(method)) return page(method.split("/")[0], params?.cursor);
  send({ id, error: { code: -32601, message: "Method not found" } });
}

await Bun.sleep(script().startMs ?? 0);
if (script().stubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1_000);
}
for await (const line of createInterface({ input: process.stdin })) {
  appendFileSync(`${file}.log`, `${line}\n`);
  const message = JSON.parse(line);
  const result = "id" in message && answer(message, line);
  if (result) send({ id: message.id, result });
}
