import { connect } from "node:net";
import { Pool, type PoolClient } from "pg";
import { asFailure } from "../../../core/failure.ts";
import type { Login } from "../login.ts";

export type ConnectionPool = {
  address: string;
  take(): Promise<PoolClient>;
  /** Asks the server to stop what this client is running. Best effort, and it works through a gateway. */
  cancel(client: PoolClient): void;
  close(): Promise<void>;
};

type PoolOptions = {
  /** Such as `lock_timeout=2s`. They are sent at login, and left out if a pooler refuses them. */
  settings?: string[];
  /** Whatever a trigger leaves on a writing connection ends with it. */
  isSingleUse?: boolean;
};

declare module "pg" {
  interface ClientBase {
    /** What the server gave at login, for a cancel request. */
    processID: number;
    secretKey: number;
  }
}

/** How PgBouncer and RDS Proxy refuse settings at login. */
export const REFUSES_OPTIONS: RegExp = /startup parameter|command-line options/;
export const POOL_SIZE = 8;
const CONNECT_TIMEOUT_MS = 10_000;
const CANCEL_REQUEST_CODE = 80_877_102;
const BOOL = 16;
const NUMBERS = [20, 21, 23, 26, 700, 701, 1700];
const JSON_TYPES = [114, 3802];

/** For fixed queries only: a caller's rows never pass through here. A number too large to hold stays text. */
function getTypeParser(type: number): (text: string) => unknown {
  if (type === BOOL) return (text) => text === "t";
  if (JSON_TYPES.includes(type)) return JSON.parse;
  if (!NUMBERS.includes(type)) return String;
  return (text) => (Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : text);
}

type Handshake = Pick<Login, "tls" | "options">;

function ignore(): void {}

export function openPool(login: Login, { settings = [], isSingleUse }: PoolOptions): ConnectionPool {
  const { host, port, user, database } = login;
  const busy = new Set<PoolClient>();
  const createPool = ({ tls, options }: Handshake): Pool =>
    new Pool({
      host,
      port,
      user,
      database,
      // As a function, so that pg never falls back on a password that was meant for another environment.
      password: () => login.password,
      ssl: tls,
      // A blank keeps pg from reading PGOPTIONS.
      options: options || (process.env.PGOPTIONS && " "),
      application_name: "mcp-redis",
      types: { getTypeParser },
      max: POOL_SIZE,
      maxUses: isSingleUse ? 1 : Infinity,
      idleTimeoutMillis: 60_000,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
    })
      // A lost connection also fails the query that is using it, which is where it is handled.
      .on("error", ignore)
      .on("connect", (client) => client.on("error", ignore))
      .on("acquire", (client) => busy.add(client))
      .on("release", (_, client) => busy.delete(client));
  let handshake: Handshake = {
    tls: login.tls,
    options: [login.options, ...settings.map((setting) => `-c ${setting}`)].join(" ").trim(),
  };
  let pool = createPool(handshake);

  /** What to leave out of a login that was refused like this, if anything may be. The user's own options stay. */
  function lesser(tried: Handshake, { message }: Error): Handshake | undefined {
    if (tried.tls && login.tlsOptional && message.includes("does not support SSL")) return { ...tried, tls: false };
    if (tried.options !== login.options && REFUSES_OPTIONS.test(message)) return { ...tried, options: login.options };
    return undefined;
  }

  async function take(): Promise<PoolClient> {
    const tried = handshake;
    try {
      return await pool.connect();
    } catch (error) {
      const next = lesser(tried, asFailure(error));
      if (!next) throw error;
      if (handshake === tried) [handshake, pool] = [next, createPool(next)];
      return take();
    }
  }

  function cancel({ processID, secretKey }: PoolClient): void {
    const request = Buffer.alloc(16);
    for (const [at, word] of [16, CANCEL_REQUEST_CODE, processID, secretKey].entries()) {
      request.writeInt32BE(word, at * 4);
    }
    const socket = connect(host.startsWith("/") ? { path: `${host}/.s.PGSQL.${port}` } : { host, port });
    socket.on("error", ignore).setTimeout(CONNECT_TIMEOUT_MS, () => socket.destroy());
    socket.write(request);
  }

  return {
    address: `${host}:${port}`,
    take,
    cancel,
    async close() {
      // Postgres would not notice that we have left until a running statement ends.
      busy.forEach(cancel);
      await Promise.race([pool.end(), Bun.sleep(200)]);
    },
  };
}
