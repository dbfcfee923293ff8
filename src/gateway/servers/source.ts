import { basename, dirname, resolve } from "node:path";
import { ConfigError } from "../../config/setting.ts";
import type { Settings } from "../../config/table.ts";
import { limitedText, redactorFor } from "../web.ts";
import { entriesOfDump } from "./agent-gateway.ts";
import { locationOf, restrictingSettings, type ServerList, serverListsOf } from "./clients.ts";
import { COMMENT_NAME, parseDocument, readText } from "./document.ts";
import { readEntry, type ServerSpec } from "./entry.ts";
import { startsGateway } from "./self.ts";

const DUMP_TIMEOUT_MS = 10_000;

/** `host` is given for a text from the network, which may name no programs to run: it must be a config dump. */
export function parseServers(text: string, place: string, folder: string, host?: string): ServerSpec[] {
  const root = parseDocument(text, place);
  const file = host ? "" : basename(place);
  let lists: ServerList[] = host ? [] : serverListsOf(root, folder, file);
  if (lists.length === 0 && Array.isArray(root.binds))
    lists = [{ entries: entriesOfDump(root.binds, host ?? "localhost"), syntax: "none" }];
  if (lists.length === 0) {
    const other = ', and has no "mcpServers", "servers", "mcp_servers", "context_servers" or "mcp" object';
    throw new ConfigError(`${place} is no config dump of Agent Gateway${host ? "" : other}.`);
  }
  const location = locationOf(folder, file);
  const settings = restrictingSettings(root, folder, file);
  const listOf = new Map(lists.flatMap((list) => Object.keys(list.entries).map((name) => [name, list])));
  return [...listOf]
    .filter(([name, { entries }]) => !(typeof entries[name] === "string" && COMMENT_NAME.test(name)))
    .map(([name, list]) => readEntry(name, list, location, settings))
    .map((spec) => (startsGateway(spec.address) ? { ...spec, skipped: "it is this gateway" } : spec));
}

/** Where the servers are listed: a file's absolute path, or an address. */
export function sourceOf(settings: Settings): string {
  return settings["gateway.servers"] ? resolve(settings["gateway.servers"]) : settings["gateway.url"];
}

/** A gateway needs a list of servers, or engines of its own. */
export function requireServers(settings: Settings): void {
  if (!sourceOf(settings) && settings.engines.length === 0)
    throw new ConfigError("Name the servers with --servers mcp.json, or MCP_GATEWAY_URL.");
}

async function fetchDump(source: string): Promise<string> {
  const response = await fetch(source, { signal: AbortSignal.timeout(DUMP_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return limitedText(response);
}

export async function readServers(settings: Settings): Promise<ServerSpec[]> {
  const source = sourceOf(settings);
  if (!source) return [];
  if (settings["gateway.servers"]) return parseServers(readText(source), source, dirname(source));
  const { origin, pathname, hostname } = new URL(source);
  const text = await fetchDump(source).catch((error) => {
    throw new ConfigError(`Cannot read ${origin + pathname}: ${redactorFor(source)(error.message)}.`);
  });
  return parseServers(text, origin + pathname, dirname(source), hostname);
}
