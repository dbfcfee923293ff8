import { hash, timingSafeEqual } from "node:crypto";
import { networkInterfaces } from "node:os";
import { ConfigError } from "../../config/setting.ts";
import type { Settings } from "../../config/table.ts";
import { hostName, normalOrigin } from "../../config/tables/http.ts";
import { refusal } from "./refusal.ts";

export const LOOPBACK: string[] = ["localhost", "127.0.0.1", "[::1]"];

/** Each check gives the refusal, or nothing if the request may go on. */
type HttpAccess = {
  /** Host and Origin. A web page that points its own name at this address (DNS rebinding) fails here. */
  checkSource(headers: Headers): Response | undefined;
  checkToken(headers: Headers): Response | undefined;
};

/** A wildcard listens on every address of this machine. */
function listeningAddresses(host: string): string[] {
  if (host !== "0.0.0.0" && host !== "[::]") return [host];
  const own = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  return [host, ...own.map(({ address, family }) => (family === "IPv6" ? `[${address}]` : address))];
}

/** Digests have one length, so comparing them tells nothing about the token's. */
function digest(token: string): Buffer {
  return hash("sha256", token, "buffer");
}

export function createAccess(settings: Settings, listeningHost: string): HttpAccess {
  if (settings["http.token"] === "") {
    throw new ConfigError("--http needs a bearer token. Set HTTP_TOKEN, such as the output of `openssl rand -hex 32`.");
  }
  const expected = digest(settings["http.token"]);
  const named = settings["http.allowed-hosts"].map((host) => host.toLowerCase());
  const hosts = new Set([...LOOPBACK, ...listeningAddresses(listeningHost), ...named]);
  const origins = new Set(settings["http.allowed-origins"].map(normalOrigin));

  function isAllowedHost(host: string): boolean {
    const name = hostName(host);
    return name !== undefined && (hosts.has(name) || hosts.has(host.toLowerCase()));
  }

  function isAllowedOrigin(header: string): boolean {
    const origin = normalOrigin(header);
    return origin !== undefined && (origins.has(origin) || isAllowedHost(origin.replace(/^https?:\/\//, "")));
  }

  return {
    checkSource(headers) {
      if (!isAllowedHost(headers.get("host") ?? "")) {
        return refusal(403, "This Host header is not allowed. The operator can add it to http.allowed-hosts.");
      }
      const origin = headers.get("origin");
      if (origin === null || isAllowedOrigin(origin)) return undefined;
      return refusal(403, "This Origin header is not allowed. The operator can add it to http.allowed-origins.");
    },
    checkToken(headers) {
      const given = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1];
      if (given !== undefined && timingSafeEqual(digest(given), expected)) return undefined;
      return refusal(401, "Send the server's HTTP_TOKEN in the header `Authorization: Bearer TOKEN`.", {
        headers: { "WWW-Authenticate": 'Bearer realm="mcp-redis"' },
      });
    },
  };
}
