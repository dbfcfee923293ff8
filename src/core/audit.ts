import type { Reply } from "./dialect.ts";
import { EFFECTS } from "./effect.ts";
import type { Failure } from "./failure.ts";
import { KB } from "./format.ts";
import { mapStrings } from "./map-strings.ts";
import { leading } from "./reply-budget.ts";
import type { ToolRequest } from "./request.ts";
import { maskData } from "./values/mask-data.ts";
import type { Masks } from "./values/masks.ts";

const MAX_KEYS = 1_000;
const MAX_KEY_CHARS = 600;
const MAX_KEYS_BYTES = 60 * KB;

function cut(text: string): string {
  return text.length > MAX_KEY_CHARS ? `${text.slice(0, MAX_KEY_CHARS)}…` : text;
}

/** Key names can be megabytes long, and a line must stay one that a log shipper takes. */
export function boundedKeys(keys: unknown[], masks: Masks): { keys: unknown[]; key_count?: number } {
  const listed = leading(
    keys.slice(0, MAX_KEYS).map((key) => mapStrings(maskData(masks, key), cut)),
    MAX_KEYS_BYTES,
  );
  return { keys: listed, key_count: keys.length > listed.length ? keys.length : undefined };
}

/** Every write, approval and refusal leaves one line. It has keys, and no values or messages, which can quote them. */
export function audit(request: ToolRequest, reply: Reply | undefined, failure: Failure | undefined): void {
  const { services, offered, session, selection, effect, input, masks, scope, trail } = request;
  const isRefusal = failure?.code === "refused";
  if (!isRefusal && (EFFECTS[effect].isSafeToAllow || failure?.code === "invalid_arguments")) return;
  const { summary, confirmed, foundNothing } = trail;
  const { keys, command } = failure?.fields ?? {};
  const named = (offered.engine?.namingArguments ?? []).flatMap((name) => input[name] ?? []);
  services.log.audit({
    audit: isRefusal ? "refusal" : EFFECTS[effect].writes ? "write" : "approval",
    outcome: failure?.code ?? (foundNothing ? "unchanged" : "ok"),
    operations: summary?.names ?? (command ? [command] : undefined),
    ...boundedKeys(summary?.keys ?? (Array.isArray(keys) ? keys : named), masks),
    arguments: effect === "approve" ? mapStrings(input, cut) : undefined,
    confirmed,
    undo_id: (reply ?? failure?.fields)?.undo_id,
    tool: offered.tool.name,
    environment: selection.environment.name,
    ...scope,
    ...summary?.scope,
    client: session.id,
  });
}
