import * as v from "valibot";
import { isRecord } from "../../core/arguments.ts";
import type { Reply } from "../../core/tool.ts";
import { digest } from "../cache.ts";
import { bytesOf } from "../embedding/vectors.ts";

/** Raise it when a record, or the way that a tool is embedded, changes. Older records are then rebuilt. */
const FORMAT = 1;

const name = v.pipe(v.string(), v.nonEmpty());
const optionalText = v.fallback(v.optional(v.string()), undefined);

/** What is kept of each kind of thing that a server lists, by the name of that list in its answer. */
export const ITEMS = {
  tools: v.object({
    name,
    title: optionalText,
    description: v.fallback(v.string(), ""),
    inputSchema: v.fallback(v.custom<Reply>(isRecord), { type: "object" }),
    annotations: v.fallback(v.optional(v.record(v.string(), v.unknown())), undefined),
  }),
  prompts: v.looseObject({ name }),
  resources: v.looseObject({ uri: name }),
  resourceTemplates: v.looseObject({ uriTemplate: name }),
};

const Listing = v.object({
  tools: v.array(ITEMS.tools),
  prompts: v.array(ITEMS.prompts),
  resources: v.array(ITEMS.resources),
  resourceTemplates: v.array(ITEMS.resourceTemplates),
  instructions: v.optional(v.string()),
});
export type Listing = v.InferOutput<typeof Listing>;
export type ListedTool = Listing["tools"][number];

export const NOTHING: Listing = { tools: [], prompts: [], resources: [], resourceTemplates: [] };

/** What the index holds about one server. It has neither the server's address nor its command. */
export type ServerRecord = {
  /** Of the server's entry in the servers file. */
  fingerprint: string;
  /** Absent if the server has never answered. */
  listing?: Listing;
  model?: string;
  /** By `keyOf`. */
  vectors: Map<string, Float32Array>;
};

/** A tool that may be found. */
export type IndexedTool = { server: string; tool: ListedTool; key: string; readOnly: boolean; vector?: Float32Array };

/** The index: one record for each server, by its name. */
export type CatalogueStore = {
  /** For each server a text that changes whenever its record does. */
  stamps(servers: string[]): Promise<(string | undefined)[]>;
  load(server: string): Promise<ServerRecord | undefined>;
  save(server: string, record: ServerRecord): Promise<void>;
  keepOnly(servers: string[]): Promise<void>;
  /** The keys of the tools nearest to a query, where the store can find them itself. */
  nearest?(model: string, query: Float32Array): Promise<Set<string> | undefined>;
  close(): void;
};

/** Changes whenever the text that is embedded does. */
export function keyOf(tool: ListedTool): string {
  return digest(`${tool.name}\n${tool.description}`);
}

const Stored = v.object({
  format: v.literal(FORMAT),
  fingerprint: v.string(),
  listing: v.optional(Listing),
  model: v.optional(v.string()),
  keys: v.array(v.string()),
});

/** One line of JSON, and then the vectors' bytes. */
export function encodeRecord({ vectors, ...record }: ServerRecord): Buffer {
  const line = JSON.stringify({ format: FORMAT, ...record, keys: [...vectors.keys()] });
  return Buffer.concat([Buffer.from(`${line}\n`), ...vectors.values().map(bytesOf)]);
}

/** A damaged record counts as missing. */
export function decodeRecord(bytes: Buffer): ServerRecord | undefined {
  try {
    const end = bytes.indexOf("\n");
    const { format: _, keys, ...record } = v.parse(Stored, JSON.parse(bytes.toString("utf8", 0, end)));
    const values = new Float32Array(new Uint8Array(bytes.subarray(end + 1)).buffer);
    const width = values.length / keys.length;
    if (keys.length > 0 && !(Number.isInteger(width) && width > 0)) return undefined;
    return { ...record, vectors: new Map(keys.map((key, at) => [key, values.subarray(at * width, (at + 1) * width)])) };
  } catch {
    return undefined;
  }
}
