import type { Settings } from "../../../config/table.ts";
import { Failure, refused } from "../../../core/failure.ts";
import type { Log } from "../../../core/log.ts";
import type { Arg, Command, Resp } from "../command.ts";
import { Dropped, ReplyTooLarge } from "../errors.ts";
import { seedsOf } from "./address.ts";
import { slotOf } from "./cluster.ts";
import { connect } from "./connect.ts";
import type { Connection } from "./connection.ts";
import { sentinelCredentials, serverCredentials } from "./credentials.ts";
import { createPool, type Pool } from "./pool.ts";
import { discover, type Topology } from "./topology.ts";

/** How old the sentinels' last word may be before a read asks again. */
const SENTINEL_REFRESH_MS = 1_000;
const MAX_REDIRECTS = 3;

export type Reading = {
  db: number;
  commands: Command[];
  /** The key that routes each command in a cluster. */
  keyOf(index: number): Arg | undefined;
  /** Sends all commands to this server. */
  node?: string;
  maxBytes?: number;
  /** On a connection of its own, because a reply that is too large takes its connection with it. */
  alone?: boolean;
};

/** Gets commands to the right server. It connects at the first call, and again at the call after a fault. */
export type Driver = {
  topology(fresh?: boolean): Topology | Promise<Topology>;
  /** Only for commands that may safely run twice: it tries again when an old connection turns out to be dead. */
  read(reading: Reading): Promise<Resp[]>;
  /** Lends a connection to the primary that holds `key`. Nothing is ever sent twice. */
  withPrimary<T>(key: Arg | undefined, work: (connection: Connection) => Promise<T>): Promise<T>;
  /** A connection outside the pool, which the caller closes. */
  open(address: string): Promise<Connection>;
  slotOf(key: Arg): number;
  close(): void;
};

export function createDriver(settings: Settings, log: Log): Driver {
  const pools = new Map<string, Pool>();
  const sentinels = settings["redis.sentinel-master"] ? seedsOf(settings) : [];
  let known: Topology | undefined;
  let knownUntil = 0;
  let discovering: Promise<Topology> | undefined;

  async function open(address: string): Promise<Connection> {
    const credentials = sentinels.includes(address) ? sentinelCredentials(settings) : serverCredentials(settings, log);
    return connect(address, await credentials, settings, log);
  }

  function poolOf(address: string): Pool {
    let pool = pools.get(address);
    if (!pool) {
      pool = createPool(() => open(address), settings);
      pools.set(address, pool);
    }
    return pool;
  }

  async function rediscover(): Promise<Topology> {
    try {
      known = await discover(known, knownUntil === 0, { settings, log, poolOf });
    } catch (error) {
      // While no sentinel answers there can be no failover either, so the last primary still stands.
      if (known?.kind !== "sentinel") throw error;
    } finally {
      discovering = undefined;
    }
    knownUntil = known.kind === "sentinel" ? Date.now() + SENTINEL_REFRESH_MS : Infinity;
    return known;
  }

  function topology(fresh = false): Topology | Promise<Topology> {
    if (known && !(fresh && known.kind !== "standalone") && Date.now() < knownUntil) return known;
    discovering ??= rediscover();
    return discovering;
  }

  function primaryOf({ slots, primaries }: Topology, key: Arg | undefined): string {
    const address = slots && key !== undefined ? slots[slotOf(key)]?.[0] : primaries[0];
    if (address) return address;
    knownUntil = 0;
    throw new Failure("unavailable", "No node of the cluster serves that key.", "Call redis_diagnose.");
  }

  /** After a fault the next call must not trust what this one did. */
  function noteFault(address: string, error: unknown): void {
    if (!(error instanceof Failure) || !["unavailable", "timeout", "outcome_unknown"].includes(error.code)) return;
    log.warn(error.message);
    poolOf(address).dropIdle();
    knownUntil = 0;
  }

  async function readFrom(address: string, commands: Command[], reading: Reading, isRetry = false): Promise<Resp[]> {
    const pool = poolOf(address);
    const { db, alone } = reading;
    try {
      if (alone) return await pool.alone((connection) => connection.send(db, commands, reading));
      const connection = pool.shared();
      return await (connection instanceof Promise ? await connection : connection).send(db, commands, reading);
    } catch (error) {
      if (!(error instanceof ReplyTooLarge)) noteFault(address, error);
      if (error instanceof Dropped && !isRetry) return readFrom(address, commands, reading, true);
      throw error;
    }
  }

  async function followRedirects(first: Resp, command: Command, reading: Reading): Promise<Resp> {
    let reply = first;
    for (let hops = 0; hops < MAX_REDIRECTS && reply instanceof Error; hops++) {
      const [, kind, address] = /^(MOVED|ASK) \d+ (\S+)$/.exec(reply.message) ?? [];
      if (!address) break;
      if (kind === "MOVED") knownUntil = 0;
      reply = (await readFrom(address, kind === "ASK" ? [["ASKING"], command] : [command], reading)).at(-1) as Resp;
    }
    return reply;
  }

  async function readFromCluster(cluster: Topology, reading: Reading): Promise<Resp[]> {
    const { commands, node } = reading;
    const replies: Resp[] = new Array(commands.length);
    const byNode = Map.groupBy(commands.keys(), (index) => node ?? primaryOf(cluster, reading.keyOf(index)));
    const parts = [...byNode].map(async ([address, indexes]) => {
      const answered = await readFrom(
        address,
        indexes.map((index) => commands[index] as Command),
        reading,
      );
      for (const [at, index] of indexes.entries()) {
        const reply = answered[at] as Resp;
        replies[index] =
          reply instanceof Error ? await followRedirects(reply, commands[index] as Command, reading) : reply;
      }
    });
    await Promise.all(parts);
    return replies;
  }

  function requireDatabase({ kind }: Topology, db: number): void {
    if (kind === "cluster" && db !== 0) throw refused("A cluster has only database 0.", "Call again without db.");
  }

  return {
    topology,
    open,
    slotOf: (key) => (known?.slots ? slotOf(key) : 0),
    async read(reading) {
      const found = topology();
      const current = found instanceof Promise ? await found : found;
      requireDatabase(current, reading.db);
      if (current.slots) return readFromCluster(current, reading);
      return readFrom(reading.node ?? primaryOf(current, undefined), reading.commands, reading);
    },
    async withPrimary(key, work) {
      // A demoted primary takes writes for some seconds more, and loses them, so every write asks the sentinels.
      const address = primaryOf(await topology(sentinels.length > 0), key);
      try {
        return await poolOf(address).alone(work);
      } catch (error) {
        noteFault(address, error);
        throw error;
      }
    },
    close() {
      for (const pool of pools.values()) pool.close();
    },
  };
}
