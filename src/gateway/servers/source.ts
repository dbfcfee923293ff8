import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { ConfigError } from "../../config/setting.ts";
import type { Settings } from "../../config/table.ts";
import { isRecord } from "../../core/arguments.ts";
import type { Reply } from "../../core/tool.ts";
import { limitedText, MAX_TEXT_BYTES, redactorFor } from "../web.ts";
import { readEntry, type ServerSpec } from "./entry.ts";
import { startsGateway } from "./self.ts";

const DUMP_TIMEOUT_MS = 10_000;

function parseJson(text: string, place: string): unknown {
  const lineAt = (offset: number): string => `${place} line ${text.slice(0, offset).split(/\r\n?|\n/).length}`;
  if (text.trim() === "") throw new ConfigError(`${place} is empty.`);
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (errors[0]) {
    const cause = printParseErrorCode(errors[0].error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase();
    throw new ConfigError(`${lineAt(errors[0].offset)}: not valid JSON (${cause}).`);
  }
  function check(node: Node): void {
    // `"env": { "VERSION": 1.10 }` must reach the server as it was typed.
    if (node.type === "number") Object.assign(node, { value: text.slice(node.offset, node.offset + node.length) });
    const names = new Set<unknown>();
    for (const child of node.children ?? []) {
      const name = child.type === "property" ? child.children?.[0]?.value : child;
      if (names.has(name) && !/^(\/\/|_|#)/.test(name))
        throw new ConfigError(`${lineAt(child.offset)}: "${name}" stands twice.`);
      names.add(name);
      check(child);
    }
  }
  check(tree as Node);
  return getNodeValue(tree as Node);
}

/** Each named listener of Agent Gateway is an SSE server on its bind's port. */
function entriesOfDump(binds: unknown[], host: string): [string, unknown][] {
  return binds.filter(isRecord).flatMap((bind) => {
    const address = bind.address ?? bind.port;
    const url = typeof address === "string" ? `http://${host}:${address.match(/(?<!\d)\d+$/)}/sse` : undefined;
    return Object.values(bind.listeners ?? {}).flatMap((listener): [string, unknown][] =>
      typeof listener?.name === "string" && listener.name
        ? [[listener.name.replace(/^listener-/, ""), { type: "sse", url }]]
        : [],
    );
  });
}

/** `host` is given for a text from the network, which may name no programs to run: it must be a config dump. */
export function parseServers(text: string, place: string, folder: string, host?: string): ServerSpec[] {
  let root: Reply;
  try {
    root = Object(parseJson(text, place));
  } catch (error) {
    throw error instanceof RangeError ? new ConfigError(`${place} is nested too deeply.`) : error;
  }
  const lists = host ? [] : [root.mcpServers, root.servers, (root.mcp as Reply | undefined)?.servers].filter(isRecord);
  if (lists.length === 0 && !Array.isArray(root.binds)) {
    const other = host ? "" : ', and has no "mcpServers" or "servers" object';
    throw new ConfigError(`${place} is no config dump of Agent Gateway${other}.`);
  }
  const entries =
    lists.length > 0 ? lists.flatMap(Object.entries) : entriesOfDump(root.binds as unknown[], host ?? "localhost");
  return [...new Map(entries)]
    .filter(([name, entry]) => !(typeof entry === "string" && /^(\/\/|_|#|\$)/.test(name)))
    .map(([name, entry]) => readEntry(name, entry, folder))
    .map((spec) => (startsGateway(spec.address) ? { ...spec, skipped: "it is this gateway" } : spec));
}

/** Where the servers are listed: a file's absolute path, or an address. */
export function sourceOf(settings: Settings): string {
  return settings["gateway.servers"] ? resolve(settings["gateway.servers"]) : settings["gateway.url"];
}

async function readText(source: string, isFile: boolean): Promise<string> {
  if (isFile) {
    if (statSync(source).size > MAX_TEXT_BYTES) throw new Error("it is larger than 16 MB");
    const text = new TextDecoder().decode(readFileSync(source));
    if (/[\0\uFFFD]/.test(text)) throw new Error("it is not UTF-8 text. Save it as UTF-8");
    return text;
  }
  const response = await fetch(source, { signal: AbortSignal.timeout(DUMP_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return limitedText(response);
}

export async function readServers(settings: Settings): Promise<ServerSpec[]> {
  const source = sourceOf(settings);
  if (!source) return [];
  const url = settings["gateway.servers"] ? undefined : new URL(source);
  const place = url ? url.origin + url.pathname : source;
  const text = await readText(source, !url).catch((error) => {
    throw new ConfigError(`Cannot read ${place}: ${url ? redactorFor(source)(error.message) : error.message}.`);
  });
  return parseServers(text, place, dirname(source), url?.hostname);
}
