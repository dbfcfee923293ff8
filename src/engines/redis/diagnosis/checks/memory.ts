import { count, duration, MB, percent, size } from "../../../../core/format.ts";
import { keyCounts, limitOf } from "../facts.ts";
import { type Found, found, optional, type Server } from "../server.ts";

const ANALYZE = "Call redis_analyze_keyspace to see what fills it";

async function nearLimit(server: Server): Promise<Found[]> {
  const info = await server.info();
  const { limit, policy } = await limitOf(server);
  const used = info.number("used_memory") - (info.number("mem_not_counted_for_evict") || 0);
  const { keys, expiring } = keyCounts(info);
  const canEvict = policy.startsWith("allkeys") || (policy.startsWith("volatile") && expiring > keys / 10);
  const refused = info.number("errorstat_OOM", "count");
  const isRefusing = info.rate("errorstat_OOM", "count") > 0;
  // A replica leaves eviction to its primary.
  if (!limit || info.text.role === "slave" || (!isRefusing && (canEvict || used < limit * 0.8))) return [];
  const why = policy === "noeviction" ? "the policy is noeviction" : `${policy} finds too few keys to evict`;
  return found(
    isRefusing || used >= limit * 0.95 ? "critical" : "warning",
    `Memory is at ${percent(used / limit)} of maxmemory (${size(limit)}) and ${why}, so writes ${isRefusing || used >= limit ? "fail" : "will fail"} with OOM.`,
    { used_bytes: used, maxmemory: limit, policy, keys, keys_with_ttl: expiring, refused_writes: refused || undefined },
    `${ANALYZE}, then expire or delete it, or raise maxmemory.`,
  );
}

async function nearHostLimit(server: Server): Promise<Found[]> {
  const info = await server.info();
  const { limit } = await limitOf(server);
  const [resident, host] = [info.number("used_memory_rss"), info.number("total_system_memory")];
  const evidence = { resident_bytes: resident, host_bytes: host, maxmemory: limit };
  if (resident > host * 0.75) {
    const summary = `Redis holds ${percent(resident / host)} of the host's memory. A background save can double that, and the kernel may kill it.`;
    return found(resident > host * 0.9 ? "critical" : "warning", summary, evidence, `${ANALYZE}, and lower maxmemory.`);
  }
  if (limit > 0 || info.number("used_memory") < 100 * MB) return [];
  const summary = "There is no maxmemory, so Redis can grow until the kernel kills it.";
  return found("info", summary, evidence, "Set maxmemory and a maxmemory-policy that suits the data.");
}

async function fragmentation(server: Server): Promise<Found[]> {
  const info = await server.info();
  const [used, resident] = [info.number("used_memory"), info.number("used_memory_rss")];
  const evidence = { used_bytes: used, resident_bytes: resident, peak_bytes: info.number("used_memory_peak") };
  if (resident > 0 && resident < used * 0.7 && used - resident > 100 * MB) {
    const summary = `Only ${size(resident)} of Redis's ${size(used)} is resident, so the rest may be in swap.`;
    return found("warning", summary, evidence, "Check the host's swap, and free memory or add some.");
  }
  if (!(resident > used * 1.5 && resident - used > 50 * MB)) return [];
  const isOn = (await optional(server.config("activedefrag"))) === "yes";
  return found(
    resident - used > 500 * MB ? "warning" : "info",
    `Fragmentation: the process holds ${size(resident)} for ${size(used)} in use, as happens after many keys are deleted.`,
    evidence,
    isOn ? "activedefrag is on; give it time." : "Turn on activedefrag, or fail over and restart at a quiet time.",
  );
}

async function scripts(server: Server): Promise<Found[]> {
  const info = await server.info();
  const [cached, evicted] = [info.number("number_of_cached_scripts"), info.number("evicted_scripts") || 0];
  if (!(cached + evicted > 1_000)) return [];
  return found(
    info.number("used_memory_scripts") > 10 * MB ? "warning" : "info",
    `Redis has compiled ${count(cached + evicted, "different Lua script")}, so an application puts values into script text.`,
    { cached_scripts: cached, evicted_scripts: evicted, bytes: info.number("used_memory_scripts") },
    "Pass values as KEYS and ARGV. SCRIPT FLUSH frees the memory.",
  );
}

async function evicting(server: Server): Promise<Found[]> {
  const info = await server.info();
  const [evicted, rate] = [info.number("evicted_keys"), info.rate("evicted_keys")];
  if (!(evicted > 0)) return [];
  const lifetime = keyCounts(info).keys / rate;
  const evidence = { evicted_keys: evicted, per_second: Math.round(rate), policy: (await limitOf(server)).policy };
  const summary =
    rate > 0
      ? `Redis is evicting ${count(rate, "key")} a second. At that rate a key lasts about ${duration(lifetime)}.`
      : `Redis has evicted ${count(evicted, "key")} since it started, and none just now.`;
  const next = `Normal for a cache. If these keys matter or go too soon: ${ANALYZE.toLowerCase()}, or raise maxmemory.`;
  return found(lifetime < 600 ? "warning" : "info", summary, evidence, next);
}

async function nothingToEvict(server: Server): Promise<Found[]> {
  const info = await server.info();
  const { limit, policy } = await limitOf(server);
  const { keys, expiring } = keyCounts(info);
  if (!limit || !policy.startsWith("volatile") || keys < 1_000 || expiring > keys / 10) return [];
  return found(
    info.number("used_memory") > limit / 2 ? "warning" : "info",
    `The policy ${policy} evicts only keys with a TTL, and just ${percent(expiring / keys)} have one. At the limit, writes will fail.`,
    { policy, keys, keys_with_ttl: expiring },
    "redis_analyze_keyspace shows which patterns lack a TTL. Give them one, or use allkeys-lru if all data is a cache.",
  );
}

async function hitRate(server: Server): Promise<Found[]> {
  const info = await server.info();
  const [hits, misses] = [info.number("keyspace_hits"), info.number("keyspace_misses")];
  // Queues and locks miss by design, so misses matter only where keys are being evicted.
  if (!(misses > 10_000 && misses > hits && info.number("evicted_keys") > 0)) return [];
  return found(
    "warning",
    `Only ${percent(hits / (hits + misses))} of lookups hit, and keys are being evicted: the cache may be too small.`,
    { hits, misses },
    `${ANALYZE}, or raise maxmemory.`,
  );
}

export const memory = [nearLimit, nearHostLimit, fragmentation, scripts];
export const eviction = [evicting, nothingToEvict, hitRate];
