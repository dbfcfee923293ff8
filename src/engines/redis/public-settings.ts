import { isSecretName } from "../../core/values/secrets/names.ts";

/**
 * The server's settings that hold no secret, as globs for CONFIG GET. Nothing else is ever asked for, so a password
 * that a later version or a module adds stays unread.
 */
export const PUBLIC_SETTINGS = `
  maxmemory* maxclients timeout tcp-* databases hz dynamic-hz io-threads* port tls-port bind protected-mode
  save append* aof-* auto-aof-* no-appendfsync-on-rewrite stop-writes-on-bgsave-error rdb* dir dbfilename
  lazyfree-* active* lfu-* hash-max-* list-* set-max-* zset-max-* stream-* hll-* key-memory-histograms
  slowlog-* commandlog-* latency-* lua-time-limit busy-reply-threshold loglevel notify-keyspace-events
  client-* proto-max-bulk-len enable-* acl-pubsub-default acllog-max-len
  repl-* replicaof replica-* slave-read-only min-replicas-* min-slaves-*
  cluster-enabled cluster-node-timeout cluster-require-full-coverage cluster-allow-* cluster-migration-barrier
  cluster-replica-* cluster-databases`
  .trim()
  .split(/\s+/);

/** A module's settings have a dot in their name. */
export function isPublicSetting(name: string): boolean {
  const isListed = (glob: string): boolean => (glob.endsWith("*") ? name.startsWith(glob.slice(0, -1)) : name === glob);
  return PUBLIC_SETTINGS.some(isListed) && !name.includes(".") && !isSecretName(name);
}
