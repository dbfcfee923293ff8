// A server on the SDK's successor that refuses every protocol before 2026-07-28. Run as a program, it serves stdio.
import { createMcpHandler, fromJsonSchema, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

export const state = { cancelled: 0, waiting: 0, hasGrown: false };
const text = (value) => ({ content: [{ type: "text" as const, text: value }] });
const reads = { annotations: { readOnlyHint: true } };

function build() {
  const server = new McpServer({ name: "modern", version: "1" }, { instructions: "Greet before you count." });
  const properties = { region: { type: "string" as const, "x-mcp-header": "Region" } };
  const inputSchema = fromJsonSchema<{ region: string }>({ type: "object", properties });
  server.registerTool("greet", { ...reads, inputSchema }, ({ region }) => text(`hello ${region}`));
  server.registerTool("count", reads, () => ({ ...text("[1,2]"), structuredContent: [1, 2] }));
  server.registerTool("wait", reads, ({ mcpReq }) => {
    state.waiting++;
    mcpReq.signal.addEventListener("abort", () => state.cancelled++);
    return new Promise(() => {});
  });
  server.registerTool("resume", reads, ({ mcpReq }) =>
    mcpReq.requestState() ? text("resumed") : inputRequired({ requestState: "half" }),
  );
  const addLate = () => server.registerTool("latecomer", reads, () => text("late"));
  if (state.hasGrown) addLate();
  server.registerTool("grow", {}, () => {
    state.hasGrown = true;
    addLate();
    return text("grown");
  });
  server.registerPrompt("hello", {}, () => ({ messages: [{ role: "user", content: { type: "text", text: "hi" } }] }));
  server.registerResource("note", "note://é", {}, (uri) => ({ contents: [{ uri: uri.href, text: "noted" }] }));
  return server;
}

export function serveStatelessHttp() {
  const handler = createMcpHandler(build, { legacy: "reject" });
  return Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: (request) => handler.fetch(request) });
}

if (import.meta.main) serveStdio(build, { legacy: "reject" });
