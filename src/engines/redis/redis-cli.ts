import type { Settings } from "../../config/table.ts";
import { posixWord } from "../../core/shell.ts";
import { endpointOf, reachableAddress } from "./driver/address.ts";

/** The name that `mcp-redis acl` gives its user, who may run none of these lines. */
const OWN_USER = "mcp-redis";

function userOf({ "redis.username": user }: Settings): string {
  return user === OWN_USER ? "ADMIN_USER" : user;
}

/** For a result that holds lines, where their user may be a restricted one. */
export function noteOnUser(settings: Settings): string | undefined {
  if (["", "default"].includes(userOf(settings))) return undefined;
  return "Give a redis-cli line a --user who may administer Redis.";
}

function tlsFlags(settings: Settings): string[] {
  if (!settings["redis.ssl"]) return [];
  const given = {
    "--cacert": settings["redis.ssl-ca"][0],
    "--cert": settings["redis.ssl-cert"],
    "--key": settings["redis.ssl-key"],
    "--sni": settings["redis.ssl-server-name"],
  };
  // A setting may hold the PEM text itself, in place of a path.
  const named = Object.entries(given).flatMap(([flag, value]) =>
    value && !value.includes("-----") ? [flag, value] : [],
  );
  return ["--tls", ...named];
}

function loginFlags(user: string, hasPassword: boolean): string[] {
  return [...(user ? ["--user", user] : []), ...(hasPassword ? ["--askpass"] : [])];
}

function lineOf(settings: Settings, node: string, words: string[]): string {
  const endpoint = endpointOf(reachableAddress(node, settings));
  const where = "path" in endpoint ? ["-s", endpoint.path] : ["-h", endpoint.host, "-p", String(endpoint.port)];
  const line = ["redis-cli", ...where, ...tlsFlags(settings), ...words].map(posixWord).join(" ");
  const bastion = settings["redis.ssh"];
  // Asking for a password takes a terminal.
  return bastion ? `ssh ${words.includes("--askpass") ? "-t " : ""}${posixWord(bastion)} ${posixWord(line)}` : line;
}

/** The line that a person runs to send one command to `node`. It asks for the password, and never holds it. */
export function redisCli(settings: Settings, node: string, ...words: string[]): string {
  const login =
    words[0] === "SENTINEL"
      ? loginFlags(settings["redis.sentinel-username"], Boolean(settings["redis.sentinel-password"]))
      : loginFlags(userOf(settings), Boolean(settings["redis.password"] || settings["redis.password-command"]));
  return lineOf(settings, node, [...login, ...words]);
}

/** For a pipe, where redis-cli cannot ask for the password and takes it from REDISCLI_AUTH. */
export function pipedRedisCli(settings: Settings, node: string, ...words: string[]): string {
  return lineOf(settings, node, [...loginFlags(userOf(settings), false), ...words]);
}
