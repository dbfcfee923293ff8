import type { Reply, WriteSummary } from "./dialect.ts";
import type { Failure } from "./failure.ts";
import { KB } from "./format.ts";
import { mapStrings } from "./map-strings.ts";
import { leading } from "./reply-budget.ts";

const MAX_KEYS = 1_000;
const MAX_KEY_CHARS = 600;
const MAX_KEYS_BYTES = 60 * KB;

/** What a write has done so far, filled in along the way. */
export type Trail = { summary?: WriteSummary; confirmed?: boolean; foundNothing?: boolean };

/** Key names can be megabytes long, and a line must stay one that a log shipper takes. */
export function boundedKeys(keys: unknown[]): { keys: unknown[]; key_count?: number } {
  const cut = (text: string): string => (text.length > MAX_KEY_CHARS ? `${text.slice(0, MAX_KEY_CHARS)}…` : text);
  const listed = leading(mapStrings(keys.slice(0, MAX_KEYS), cut), MAX_KEYS_BYTES);
  return { keys: listed, key_count: keys.length > listed.length ? keys.length : undefined };
}

/**
 * The part of an audit line that says what happened. It has keys, and no values or messages, which can quote them.
 * `named` is what the arguments say the call is about.
 */
export function auditFields(named: unknown[], trail: Trail, reply?: Reply, failure?: Failure): Reply {
  const { summary, confirmed, foundNothing } = trail;
  const { keys, command } = failure?.fields ?? {};
  return {
    audit: failure?.code === "refused" ? "refusal" : "write",
    outcome: failure?.code ?? (foundNothing ? "unchanged" : "ok"),
    operations: summary?.names ?? (command ? [command] : undefined),
    ...boundedKeys(summary?.keys ?? (Array.isArray(keys) ? keys : named)),
    confirmed: confirmed || undefined,
    undo_id: (reply ?? failure?.fields)?.undo_id,
  };
}
