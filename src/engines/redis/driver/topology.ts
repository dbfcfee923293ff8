import type { Settings } from "../../../config/table.ts";
import { Failure } from "../../../core/failure.ts";
import type { Command, Resp } from "../command.ts";
import { isMissing } from "../errors.ts";
import { pairsOf, parseInfo } from "../replies.ts";
import { announcedAddress, seedsOf } from "./address.ts";
import { askPrimaries, clusterFrom, withMigrations } from "./cluster.ts";
import { greetingTimeout } from "./connect.ts";
import type { Lent, Node } from "./node.ts";
import { isRandomId, type Layout } from "./server.ts";

export type Topology = Layout & {
  /** In a cluster, the primary of each slot. */
  slots?: (string | undefined)[];
  /** The connection that told all this. Once it is closed, another server may be at that address. */
  source: Lent;
};
type DiscoveryContext = { settings: Settings; nodeAt(address: string): Node };

/** The first answer. If none comes, the failure that `isTelling`, or else the first one. */
async function firstOf<T>(attempts: Promise<T>[], isTelling = (_: number): boolean => true): Promise<T> {
  try {
    return await Promise.any(attempts);
  } catch (error) {
    const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
    throw errors.find((_, at) => isTelling(at)) ?? errors[0];
  }
}

function ask(address: string, commands: Command[], { nodeAt, settings }: DiscoveryContext): Promise<Resp[]> {
  return nodeAt(address).read(0, commands, { timeoutMs: greetingTimeout(settings) });
}

function singleServer(kind: Layout["kind"], source: Lent, ids: (string | undefined)[]): Topology {
  const { address, server } = source;
  const identity = [server.runId, ...ids].filter(isRandomId);
  return { kind, primaries: [address], replicas: [], sentinels: [], server, identity, stamp: address, source };
}

/** A sentinel can be behind the others, so the server that it names must call itself the primary. */
async function confirmPrimary(address: string, context: DiscoveryContext): Promise<Topology> {
  let [role, info] = await ask(address, [["ROLE"], ["INFO", "replication"]], context);
  if (isMissing(role)) {
    const [hello] = await ask(address, [["HELLO", "2"]], context);
    role = [pairsOf(hello).get("role") ?? null];
  }
  if (!Array.isArray(role) || String(role[0]) !== "master") {
    const message = `A sentinel names ${address} as the primary, but it ${role instanceof Error ? `answered: ${role.message}` : "is a replica."}`;
    throw new Failure("unavailable", message, "A failover may be under way. Call again in a few seconds.");
  }
  // A promoted replica keeps the replication id of the old primary as its second one.
  const replication = info instanceof Buffer ? parseInfo(String(info)).replication : undefined;
  const source = await context.nodeAt(address).greeted();
  const found = singleServer("sentinel", source, [replication?.master_replid, replication?.master_replid2]);
  return { ...found, sentinels: seedsOf(context.settings) };
}

async function askSentinel(sentinel: string, context: DiscoveryContext): Promise<string> {
  const name = context.settings["redis.sentinel-master"];
  const [reply] = await ask(sentinel, [["SENTINEL", "get-master-addr-by-name", name]], context);
  if (Array.isArray(reply)) return announcedAddress(String(reply[0]), String(reply[1]), sentinel);
  const cause = reply instanceof Error ? `answered: ${reply.message}` : `knows no primary named ${name}.`;
  const advice = "Check nodes, sentinel-master, sentinel-username and sentinel-password.";
  throw new Failure("unavailable", `The sentinel at ${sentinel} ${cause}`, advice);
}

async function findPrimary(earlier: Topology | undefined, context: DiscoveryContext): Promise<Topology> {
  const confirmations = new Map<string, Promise<Topology>>();
  function confirm(address: string): Promise<Topology> {
    const confirmation = confirmations.get(address) ?? confirmPrimary(address, context);
    confirmations.set(address, confirmation);
    return confirmation;
  }
  // The last primary is asked at the same time, since it is most often named again.
  const last = earlier && confirm(earlier.source.address);
  last?.catch(() => {});
  const answered = new Set<number>();
  const attempts = seedsOf(context.settings).map(async (sentinel, at) => {
    const address = await askSentinel(sentinel, context);
    answered.add(at);
    return confirm(address);
  });
  return firstOf(attempts, (at) => answered.has(at)).catch((error) => {
    // While no sentinel answers there can be no failover either, so the last primary still stands.
    if (last && answered.size === 0) return last;
    throw error;
  });
}

/** The slots are asked for beside the greeting, which saves a cluster a round trip. Others answer with an error. */
async function identify(address: string, context: DiscoveryContext): Promise<Topology> {
  const { settings, nodeAt } = context;
  const slots = ask(address, [["CLUSTER", "SLOTS"]], context);
  slots.catch(() => {});
  const source = await nodeAt(address).greeted();
  const { mode, version, isProxy } = source.server;
  const [map] = await slots;
  // A cluster taken for one server would be scanned in part.
  const hidesMode = version === undefined && !isProxy && Array.isArray(map);
  if (mode === "cluster" || hidesMode || settings["redis.cluster-mode"]) {
    return { ...clusterFrom(map, address, source.server), source };
  }
  if (mode === "sentinel") {
    throw new Failure("unavailable", `${address} is a sentinel.`, "Set sentinel-master to the name of the primary.");
  }
  if (settings["redis.nodes"].length > 1) {
    const message = `The setting nodes lists several servers, but ${address} is in no cluster.`;
    throw new Failure("unavailable", message, "Name one server, or set sentinel-master.");
  }
  return singleServer("standalone", source, []);
}

/** Asks the node that answered last time, and after a fault two others with it. If they fail, it asks all the rest. */
async function remapCluster(earlier: Topology, afterFault: boolean, context: DiscoveryContext): Promise<Topology> {
  async function map(address: string): Promise<Topology> {
    const [slots] = await ask(address, [["CLUSTER", "SLOTS"]], context);
    const source = await context.nodeAt(address).greeted();
    return { ...clusterFrom(slots, address, source.server), source };
  }
  const { address } = earlier.source;
  const known = new Set([...seedsOf(context.settings), ...earlier.primaries, ...earlier.replicas]);
  const others = [...known].filter((other) => other !== address).sort(() => Math.random() - 0.5);
  const first = [address, ...others.splice(0, afterFault ? 2 : 0)];
  return firstOf(first.map(map)).catch((error) => {
    if (others.length === 0) throw error;
    return firstOf(others.map(map));
  });
}

/** Finds out what the settings point at. `earlier` is what was found last time. */
export function discover(
  earlier: Topology | undefined,
  afterFault: boolean,
  context: DiscoveryContext,
): Promise<Topology> {
  if (context.settings["redis.sentinel-master"]) return findPrimary(earlier, context);
  const anew = (): Promise<Topology> => firstOf(seedsOf(context.settings).map((seed) => identify(seed, context)));
  if (earlier?.kind !== "cluster") return anew();
  return remapCluster(earlier, afterFault, context).catch((error) => {
    // The address may now lead to a server that is in no cluster.
    if (error instanceof Failure && error.code === "timeout") throw error;
    return anew();
  });
}

/** A cluster as a scan must see it, with the slots that are on their way from one node to another. */
export async function discoverMigrations(
  last: Topology,
  fresh: Promise<Topology>,
  context: DiscoveryContext,
): Promise<Topology> {
  const send = (address: string, commands: Command[]): Promise<Resp[]> => ask(address, commands, context);
  const [found, early] = await Promise.all([fresh, askPrimaries(last.primaries, send)]);
  const { slots, primaries } = found;
  if (!slots) return found;
  const views = String(primaries) === String(last.primaries) ? early : await askPrimaries(primaries, send);
  return { ...found, ...(await withMigrations({ ...found, slots }, views, send)) };
}
