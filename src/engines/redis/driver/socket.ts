import { connect as connectTcp } from "node:net";
import type { Duplex } from "node:stream";
import type { Settings } from "../../../config/table.ts";
import { Failure } from "../../../core/failure.ts";
import { endpointOf, hostOf, reachableAddress, seedsOf } from "./address.ts";

/** Logging in to a bastion takes about ten round trips. */
const SSH_LOGIN_MS = 7_000;

const ADVICE: [RegExp, string][] = [
  [/ALTNAME|does not match/i, "The certificate is for another name. Set ssl-server-name to a name that it holds."],
  [/self.signed|unable to (verify|get)/i, "Set ssl-ca to the authority that signed the server's certificate."],
  [/expired/i, "The server's certificate must be renewed."],
  [/Host key verification failed/, "Log in to the bastion once with ssh in a terminal, to check its host key."],
  [/Permission denied \(/, "ssh cannot prompt here. Load the key into ssh-agent, or name it in ~/.ssh/config."],
  [/open failed|forwarding failed/, "Check that the bastion allows forwarding, and can reach that address."],
  [/ENOTFOUND|EAI_AGAIN|getaddrinfo/, "Check the host name."],
  [/ECONNREFUSED|ENOENT/, "Check that Redis runs at that address. The next call connects anew."],
];

/** No connection came about, so nothing was sent to Redis. */
export class Unreachable extends Failure {}

export function unreachable(address: string, cause: Error & { code?: string }, settings: Settings): Unreachable {
  const { "redis.ssh": bastion, "redis.ssl": usesTls } = settings;
  const message = cause.message || cause.code || "no reason given";
  const otherwise = bastion
    ? "Check that ssh can log in to the bastion without a prompt."
    : `Check the address, and that the server ${usesTls ? "speaks TLS" : "is in reach"}.`;
  const advice = ADVICE.find(([pattern]) => pattern.test(`${cause.code} ${message}`))?.[1] ?? otherwise;
  const mapped = reachableAddress(address, settings);
  const route = `${mapped === address ? "" : ` (mapped to ${mapped})`}${bastion ? " through ssh" : ""}`;
  const code = cause.code === "ETIMEDOUT" ? "timeout" : "unavailable";
  return new Unreachable(code, `Cannot connect to Redis at ${address}${route}: ${message}`, advice);
}

export function connectTimeout(settings: Settings): number {
  return settings["redis.connect-timeout-ms"] + (settings["redis.ssh"] ? SSH_LOGIN_MS : 0);
}

/** A cluster or sentinel announces bare addresses, while its certificate is for the name that the user typed. */
function certificateNames(address: string, reachable: string, settings: Settings): string[] {
  const seeds = seedsOf(settings);
  return [...new Set([address, ...(seeds.includes(address) ? [] : seeds), reachable].map(hostOf))];
}

/** A stream to a server: direct or through ssh, and with TLS if that is set. `lastError` is why it ended. */
export type Socket = { stream: Duplex; lastError?: Error };

export async function openSocket(address: string, settings: Settings): Promise<Socket> {
  const { "redis.ssh": bastion, "redis.ssl": usesTls } = settings;
  const reachable = reachableAddress(address, settings);
  const endpoint = endpointOf(reachable);
  const timeoutMs = connectTimeout(settings);
  const tls =
    usesTls && (await import("./tls.ts")).tlsStarter(settings, certificateNames(address, reachable, settings));
  const tunnel = bastion ? (await import("./ssh.ts")).openTunnel(bastion, endpoint, timeoutMs) : undefined;
  const direct = (): Duplex => (tls ? tls(endpoint) : connectTcp(endpoint));
  const stream = tunnel ? (tls ? tls({ socket: tunnel }) : tunnel) : direct();

  const socket: Socket = { stream };
  const opened = Promise.withResolvers<Socket>();
  const fail = (cause: Error): void => {
    socket.lastError ??= cause;
    opened.reject(unreachable(address, socket.lastError, settings));
    stream.destroy();
    tunnel?.destroy();
  };
  tunnel?.on("error", fail);
  stream.on("error", fail).once("close", () => {
    opened.reject(unreachable(address, new Error("the server hung up"), settings));
    tunnel?.destroy();
  });
  // A tunnel shows that it works only by the first reply.
  if (stream === tunnel) return socket;
  stream.once(tls ? "secureConnect" : "connect", () => opened.resolve(socket));
  const silence = Object.assign(new Error(`no answer in ${timeoutMs} ms`), { code: "ETIMEDOUT" });
  const timer = setTimeout(fail, timeoutMs, silence);
  return opened.promise.finally(() => clearTimeout(timer));
}
