import { readdirSync, readFileSync, statSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { type ConnectionOptions, checkServerIdentity, connect, type TLSSocket } from "node:tls";
import { messageOf } from "../../../config/setting.ts";
import type { Settings } from "../../../config/table.ts";
import { Failure } from "../../../core/failure.ts";

function readAuthorities(path: string): Buffer[] {
  if (!statSync(path).isDirectory()) return [readFileSync(path)];
  return readdirSync(path)
    .filter((name) => /\.(pem|crt|cer|\d+)$/.test(name))
    .map((name) => readFileSync(join(path, name)));
}

/**
 * The certificate must hold `ssl-server-name`, or else one of `hosts`. The files are read at each connect, so that
 * renewed certificates need no restart.
 */
function tlsOptions(settings: Settings, hosts: string[]): ConnectionOptions {
  const names = settings["redis.ssl-server-name"] ? [settings["redis.ssl-server-name"]] : hosts;
  const { "redis.ssl-ca": authorities, "redis.ssl-cert": cert, "redis.ssl-key": key } = settings;
  try {
    return {
      rejectUnauthorized: settings["redis.ssl-verify"],
      servername: names.find((name) => !isIP(name)),
      checkServerIdentity(_, certificate) {
        const mismatches = names.map((name) => checkServerIdentity(name, certificate));
        return mismatches.every(Boolean) ? mismatches[0] : undefined;
      },
      ca: authorities.length > 0 ? authorities.flatMap(readAuthorities) : undefined,
      // One PEM file may hold both the certificate and its key.
      ...(cert && { cert: readFileSync(cert), key: readFileSync(key || cert) }),
    };
  } catch (error) {
    const advice = "Check ssl-ca, ssl-cert and ssl-key.";
    throw new Failure("unavailable", `Cannot read a TLS file: ${messageOf(error)}`, advice);
  }
}

/** Reads the files, and gives the function that starts TLS to an address or over a stream. */
export function tlsStarter(settings: Settings, hosts: string[]): (to: ConnectionOptions) => TLSSocket {
  const options = tlsOptions(settings, hosts);
  return (to) => connect({ ...to, ...options });
}
