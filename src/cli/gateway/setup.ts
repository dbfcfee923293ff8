import { join } from "node:path";
import { version } from "../../../package.json";
import type { Config } from "../../config/load.ts";
import { ConfigError } from "../../config/setting.ts";
import { Failure } from "../../core/failure.ts";
import type { Log } from "../../core/log.ts";
import { createRunner, type Runner } from "../../core/runner.ts";
import { cacheFolder, digest } from "../../gateway/cache.ts";
import { type Catalogue, createCatalogue } from "../../gateway/catalogue/catalogue.ts";
import { createFileStore } from "../../gateway/catalogue/file-store.ts";
import type { Peer } from "../../gateway/catalogue/listing.ts";
import type { Entry, Store } from "../../gateway/catalogue/record.ts";
import { createRedisStore } from "../../gateway/catalogue/redis-store.ts";
import type { CreateLink } from "../../gateway/catalogue/upstream.ts";
import type { Progress } from "../../gateway/embedding/download.ts";
import { chooseEmbedding } from "../../gateway/embedding/embedder.ts";
import { createGatewayEngine } from "../../gateway/index.ts";
import { createOwnTools } from "../../gateway/own-tools.ts";
import { createPolicy, refuseListsInEnvironments } from "../../gateway/policy.ts";
import { createSearch, type Search } from "../../gateway/search.ts";
import type { ServerSpec } from "../../gateway/servers/entry.ts";
import { CHILD_MARK, isUnderGateway, NESTED_MESSAGE } from "../../gateway/servers/self.ts";
import { readServers, sourceOf } from "../../gateway/servers/source.ts";
import { createLink } from "../../mcp/upstream/link.ts";
import { loadEngines } from "../engines.ts";

/** What the `index` and `gateway` commands have in common. */
export type Setup = {
  catalogue: Catalogue;
  runner: Runner;
  /** Searches without waiting for, or starting, any server. */
  rank: Search;
  /** The server name of our own engines' tools, if they are offered. */
  ownName?: string;
  /** As last read. */
  specs: ServerSpec[];
  /** Reads the servers file again. */
  reload(): Promise<void>;
  /** Told what each session's searches find. */
  finders: Map<string, (entries: Entry[]) => void>;
};

/** The index in Redis is a write like any other. */
export function mayWriteIndex({ initial: { settings } }: Config): boolean {
  return settings["gateway.index"] === "file" || !(settings["read-only"] || settings.production);
}

async function openIndex(config: Config, log: Log): Promise<Store> {
  const { settings } = config;
  if (settings["gateway.index"] === "file") {
    return createFileStore(join(cacheFolder(settings), "index", digest(sourceOf(settings))));
  }
  if (!config.engines.includes("redis")) throw new ConfigError("--index redis needs redis among the engines.");
  if (config.initial.faults.redis) throw new ConfigError(config.initial.faults.redis);
  const { openStore } = await import("../../engines/redis/store.ts");
  return createRedisStore(openStore(config.initial, log), settings["gateway.index-prefix"], mayWriteIndex(config));
}

/** With `progress`, this is the indexer, which may download a model. */
export async function setUp(config: Config, log: Log, progress?: Progress): Promise<Setup> {
  const { settings } = config;
  const hasOwn = settings.engines.length > 0;
  if (isUnderGateway()) throw new ConfigError(NESTED_MESSAGE);
  if (!sourceOf(settings) && !hasOwn)
    throw new ConfigError("Name the servers with --servers mcp.json, or MCP_GATEWAY_URL.");
  refuseListsInEnvironments(config);

  const listed = await readServers(settings);
  const isFree = (name: string): boolean => listed.every((spec) => spec.name !== name);
  const ownName = hasOwn ? ["mcp-redis", "mcp-redis-own"].find(isFree) : undefined;
  const own = createOwnTools(
    ownName,
    () => runner,
    () => catalogue,
  );
  // Our own tools are listed at every launch, which costs nothing.
  const ownSpecs = ownName ? [{ name: ownName, address: { fault: "" }, fingerprint: version, secrets: [] }] : [];
  const specs = [...listed, ...ownSpecs];
  // A mistake in the lists should stop the start before any download.
  createPolicy(settings, specs);

  const linkTo: CreateLink = ({ name, address }, listener) => {
    if ("fault" in address) {
      const open = async (): Promise<Peer> =>
        name === ownName ? own.peer : Promise.reject(new Failure("unavailable", address.fault));
      return { open, close: async () => {} };
    }
    const marked = address.transport === "stdio" ? { ...address, env: { ...address.env, [CHILD_MARK]: "1" } } : address;
    const [connectTimeoutMs, callTimeoutMs] = [
      settings["gateway.connect-timeout-ms"],
      settings["gateway.call-timeout-ms"],
    ];
    return createLink(marked, { name, connectTimeoutMs, callTimeoutMs, ...listener });
  };
  const catalogue = createCatalogue(settings, {
    createLink: linkTo,
    store: await openIndex(config, log),
    embedding: await chooseEmbedding(config.environments[0] as Config["initial"], progress),
    progress: progress ?? (() => {}),
    log,
  });
  catalogue.setServers(specs);

  const { search, rank } = createSearch(catalogue, log);
  const finders: Setup["finders"] = new Map();
  const gateway = createGatewayEngine(catalogue, search, {
    settings,
    own,
    servers: catalogue.servers().map(({ spec }) => spec.name),
    onFound: (client, entries) => finders.get(client)?.(entries),
  });
  const runner = createRunner(config, [gateway, ...(hasOwn ? await loadEngines(config) : [])], log);

  const setup: Setup = {
    catalogue,
    runner,
    rank,
    ownName,
    specs,
    finders,
    async reload() {
      const next = [...(await readServers(settings)).filter((spec) => spec.name !== ownName), ...ownSpecs];
      catalogue.setServers(next);
      setup.specs = next;
    },
  };
  return setup;
}
