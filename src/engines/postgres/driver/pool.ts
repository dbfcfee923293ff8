import { connect } from "node:net";
import { Pool, type PoolClient, type PoolConfig } from "pg";
import type { Login } from "../login.ts";

export type ConnectionPool = {
  address: string;
  take(): Promise<PoolClient>;
  /** Asks the server to stop what this client is running. Best effort, and it works through a gateway. */
  cancel(client: PoolClient): void;
  close(): Promise<void>;
};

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

function ignore(): void {}

export function openPool(login: Login, access: "read" | "write"): ConnectionPool {
  const { host, port, user, database } = login;
  const busy = new Set<PoolClient>();
  const createPool = (ssl: Login["tls"]): Pool =>
    new Pool({
      host,
      port,
      user,
      database,
      // As a function, so that pg never falls back on a password that was meant for another environment.
      password: () => login.password,
      ssl: ssl as PoolConfig["ssl"],
      options: `${login.options} ${access === "read" ? "-c default_transaction_read_only=on" : ""}`,
      application_name: "mcp-redis",
      types: { getTypeParser } as PoolConfig["types"],
      max: POOL_SIZE,
      // Whatever a trigger leaves on a writing connection ends with it.
      maxUses: access === "write" ? 1 : Infinity,
      idleTimeoutMillis: 60_000,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
    })
      // A lost connection also fails the query that is using it, which is where it is handled.
      .on("error", ignore)
      .on("connect", (client) => client.on("error", ignore))
      .on("acquire", (client) => busy.add(client))
      .on("release", (_, client) => busy.delete(client));
  const first = createPool(login.tls);
  let pool = first;

  function cancel(client: PoolClient): void {
    const { processID, secretKey } = client as unknown as { processID: number; secretKey: number };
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
    async take() {
      try {
        return await pool.connect();
      } catch (error) {
        if (!login.tlsOptional || !(error as Error).message.includes("does not support SSL")) throw error;
        if (pool === first) pool = createPool(false);
        return pool.connect();
      }
    },
    cancel,
    async close() {
      // Postgres would not notice that we have left until a running statement ends.
      busy.forEach(cancel);
      await Promise.race([pool.end(), Bun.sleep(200)]);
    },
  };
}
