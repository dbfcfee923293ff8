import type { Environment } from "./resolve.ts";
import { rows } from "./table.ts";

const LOCKS = /(^|\.)(read-only|confirm-all-writes|production)$/;

/** The keys that start with a prefix of each list. */
function commonPrefixes(some: string[], others: string[]): string[] {
  const inside = (inner: string[], outer: string[]): string[] =>
    inner.filter((each) => outer.some((start) => each.startsWith(start)));
  return [...new Set([...inside(some, others), ...inside(others, some)])];
}

function stricter(key: string, own: unknown, outside: unknown): unknown {
  if (typeof own === "number") return Math.min(own, outside as number);
  if (LOCKS.test(key)) return own || outside;
  if (key === "redis.key-prefix") return commonPrefixes(own as string[], outside as string[]);
  return outside === "restricted" ? outside : own;
}

/** A guard that a flag or variable sets holds in a named environment too, and never loosens that environment's own. */
export function tighten(environment: Environment, outside: Environment): Environment {
  const settings: Record<string, unknown> = environment.settings;
  for (const { key, role } of rows) {
    if (role !== "guard" || !outside.sources[key]) continue;
    const own = settings[key];
    settings[key] = stricter(key, own, outside.settings[key]);
    if (key === "redis.key-prefix" && String(settings[key]) === "") {
      // An empty list would mean every key.
      settings[key] = own;
      environment.faults.redis ??= `No key is inside both key prefixes: ${outside.sources[key]} and ${environment.sources[key]}.`;
    }
    if (String(settings[key]) !== String(own)) environment.sources[key] = outside.sources[key];
  }
  return environment;
}
