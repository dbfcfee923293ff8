import type { SettingKey } from "./table.ts";

/** A flag with a `value` takes none from the user. One with no `key` means nothing here, and does no harm. */
type CliFlag = { key?: SettingKey; value?: string };

/** How redis-cli and valkey-cli are told where to connect. These work as our own flags, and in a pasted command. */
export const REDIS_CLI_FLAGS: Map<string, CliFlag> = new Map([
  ["-u", { key: "redis.url" }],
  ["-h", { key: "redis.host" }],
  ["-s", { key: "redis.host" }],
  ["-p", { key: "redis.port" }],
  ["-n", { key: "redis.database" }],
  ["-a", { key: "redis.password" }],
  ["--pass", { key: "redis.password" }],
  ["--user", { key: "redis.username" }],
  ["--tls", { key: "redis.ssl", value: "true" }],
  ["--insecure", { key: "redis.ssl-verify", value: "false" }],
  ["--sni", { key: "redis.ssl-server-name" }],
  ["--cacert", { key: "redis.ssl-ca" }],
  ["--cacertdir", { key: "redis.ssl-ca" }],
  ["--cert", { key: "redis.ssl-cert" }],
  ["--key", { key: "redis.ssl-key" }],
  ["-c", { value: "" }],
  ["--no-auth-warning", { value: "" }],
]);
