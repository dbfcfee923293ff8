import { type RavenTool, tool } from "../dialect.ts";
import { without } from "../json.ts";
import { get } from "./fetch.ts";

/** A tool that shows one of the server's statistics pages. The list of indexes is left to read_indexes. */
export function statsTool(
  name: string,
  resource: "stats" | "essentialStats" | "detailedStats",
  description: string,
): RavenTool {
  return tool({
    name,
    description,
    input: {},
    effect: "read",
    async run(_, call) {
      const stats = await get(call, resource);
      const stale = (stats.Indexes ?? []).filter((index) => index.IsStale).map((index) => index.Name);
      return { stats: without(stats, ["Indexes"]), stale_indexes: stale.length > 0 ? stale : undefined };
    },
  });
}

export const serverReads: RavenTool[] = [
  tool({
    name: "read_server_info",
    description: "RavenDB version, and the node's role, cores, memory and operating system.",
    input: {},
    effect: "read",
    async run(_, call) {
      const [build, node] = await Promise.all([get(call, "version"), get(call, "node")]);
      const shown = without(node, ["Certificate", "BuildInfo"]);
      return { environment: call.environment, version: build.FullVersion, target: build.Url, node: shown };
    },
  }),
  tool({
    name: "read_databases",
    description: "List the RavenDB server's databases. use_connection chooses one.",
    input: {},
    effect: "read",
    async run(_, call) {
      const databases = (await get(call, "databases")).Databases.map((each) => ({
        name: each.Name,
        documents: each.DocumentsCount,
        indexes: each.IndexesCount,
        bytes: each.TotalSize?.SizeInBytes,
        disabled: each.Disabled || undefined,
      }));
      return { databases };
    },
  }),
  statsTool(
    "read_database_stats",
    "stats",
    "Counts of documents, revisions, attachments and conflicts, size on disk, and stale indexes.",
  ),
  tool({
    name: "read_collections",
    description: "List the RavenDB database's collections with their document counts, largest first.",
    input: {},
    effect: "read",
    async run(_, call) {
      const { CountOfDocuments, Collections } = await get(call, "collections");
      const collections = Object.entries(Collections).map(([name, count]) => ({
        name,
        count,
      }));
      return { documents: CountOfDocuments, collections: collections.sort((a, b) => b.count - a.count) };
    },
  }),
];
