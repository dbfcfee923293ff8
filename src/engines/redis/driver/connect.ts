import { AbstractConnector, Redis } from "ioredis";
import type { Settings } from "../../../config/table.ts";
import { Failure } from "../../../core/failure.ts";
import type { Log } from "../../../core/log.ts";
import type { Command, Resp } from "../command.ts";
import { codeOf, type Dropped, isPassing, notReady, serverFailure } from "../errors.ts";
import { type Connection, takeOver } from "./connection.ts";
import type { Credentials } from "./credentials.ts";
import { describeServer, GREETING, millisecondsOf, SET_NAME, type Server } from "./server.ts";
import { connectTimeout, openSocket, type Socket, unreachable } from "./socket.ts";

/** By default ioredis queues, resends and probes. All of that is turned off. */
const PLAIN_CLIENT = {
  protocol: 2,
  lazyConnect: true,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  retryStrategy: null,
  enableReadyCheck: false,
  disableClientInfo: true,
  maintNotifications: "disabled",
  stringNumbers: true,
  keepAlive: 30_000,
  disconnectTimeout: 0,
} as const;

/** What is needed to reach one server. */
export type NodeAccess = { address: string; credentials(): Promise<Credentials>; settings: Settings; log: Log };

/** How long a new connection may take to answer. */
export function greetingTimeout(settings: Settings): number {
  const timeoutMs = connectTimeout(settings);
  return settings["redis.ssh"] ? timeoutMs : Math.min(timeoutMs, settings["redis.socket-timeout-ms"]);
}

async function clientOn({ stream }: Socket): Promise<Redis> {
  class Connector extends AbstractConnector {
    constructor() {
      super(0);
    }
    // ioredis asks for a socket, but uses only what a tunnel has too.
    connect = async (): Promise<Redis["stream"]> => stream as Redis["stream"];
  }
  const client = new Redis({ ...PLAIN_CLIENT, Connector });
  client.on("error", () => {});
  await client.connect();
  return client;
}

/**
 * Connects and sends AUTH, without waiting for its reply. If the server turns the login down, whatever was sent
 * behind it fails unseen. So only reads may be sent before a reply has come.
 */
export async function connect({ address, credentials, settings, log }: NodeAccess): Promise<Connection> {
  const { username, password } = await credentials();
  const socket = await openSocket(address, settings);
  const client = await clientOn(socket).catch((error: Error) => {
    socket.stream.destroy();
    throw unreachable(address, socket.lastError ?? error, settings);
  });
  // Only the first reply shows that ssh got through.
  const neverAnswered = (): Failure | undefined =>
    settings["redis.ssh"] && socket.lastError ? unreachable(address, socket.lastError, settings) : undefined;
  const connection = takeOver(client, address, settings["redis.socket-timeout-ms"], neverAnswered);
  log.debug(`Connected to ${address}`);

  // Servers before 6 know only the default user, and only the short form.
  const login = username && username !== "default" ? ["AUTH", username, password] : ["AUTH", password];
  if (login.length === 2 && password === "") return connection;
  function screen(error: Error): Failure | undefined {
    if (codeOf(error) === "NO_PASSWORD_SET") {
      return void log.warn(`Redis at ${address} has no password, so the one that is set is not used.`);
    }
    const advice = (isPassing(error) && serverFailure(error).hint) || "Check the username and password.";
    return new Failure("unavailable", `Cannot log in to Redis at ${address}: ${error.message}`, advice);
  }
  connection.send(0, [login], { timeoutMs: greetingTimeout(settings), screen }).catch(() => {});
  return connection;
}

/** Gives the function that names each connection to one server, and learns what is at its other end. */
export function createGreeter(settings: Settings): (connection: Connection) => Promise<Server> {
  let lacksHello = false;
  return async (connection) => {
    const screen = (error: Error): Failure | undefined =>
      isPassing(error) ? notReady(connection.address, error) : undefined;
    const send = (commands: Command[]): Promise<Resp[]> =>
      connection.send(0, commands, { timeoutMs: greetingTimeout(settings), screen });
    const replies = await send(lacksHello ? [...GREETING, SET_NAME] : GREETING);
    const [hello, , time, named] = replies;
    // Where TIME is made up, the name could land on a connection that other clients share.
    lacksHello = !Array.isArray(hello) && (!Array.isArray(time) || millisecondsOf(time) !== undefined);
    return describeServer(lacksHello && !named ? [...replies, ...(await send([SET_NAME]))] : replies);
  };
}

/** A server that hangs up on the first command most often disagrees about TLS. */
export function closedAtOnce(cause: Dropped, settings: Settings): Failure {
  const advice = settings["redis.ssl"]
    ? "If this repeats, the server may want a client certificate: set ssl-cert and ssl-key."
    : "If this repeats, the server may speak only TLS: set ssl to true, or use rediss://.";
  return new Failure("unavailable", cause.message, advice);
}
