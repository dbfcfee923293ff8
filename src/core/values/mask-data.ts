import type { Config } from "../../config/load.ts";
import { isRecord } from "../arguments.ts";
import type { Reply } from "../dialect.ts";
import type { Log } from "../log.ts";
import type { MaskTable } from "./mask-table.ts";
import { Masks } from "./masks.ts";
import { type Secrecy, secrecyOfMember, secrecyOfName } from "./secrets/names.ts";
import { ENCODED, MASK, MASK_START } from "./secrets/secret.ts";

// Masks for data that is already a tree: documents, and every result on its way out.

type Walk = { masks: Masks; count: number; hasEncoded: boolean };

function maskText(text: string, secrecy: Secrecy | undefined, walk: Walk): string {
  const { masks } = walk;
  const shown = masks.cleared.has(text) ? text : masks.textUnder(text, secrecy);
  if (shown.length > 24 && shown.includes(MASK_START)) {
    for (const [, kind] of shown.matchAll(MASK)) {
      walk.count++;
      walk.hasEncoded ||= kind === ENCODED;
    }
  }
  return shown;
}

function maskBinary(record: Reply, base64: string, secrecy: Secrecy | undefined, walk: Walk): unknown {
  const { masks } = walk;
  const isCleared = masks.cleared.has(base64) || base64.startsWith(MASK_START);
  const mask = isCleared ? undefined : masks.withheld(Buffer.from(base64, "base64"), secrecy);
  masks.cleared.add(base64);
  if (mask && Object.keys(record).length === 1) return maskText(mask, undefined, walk);
  return maskMembers(mask ? { ...record, base64: mask } : record, undefined, undefined, walk);
}

/** `subject` is what a `key`, `field` or `name` nearby says of a member called `value`. Unchanged parts are not copied. */
function maskMembers(record: Reply, parent: Secrecy | undefined, outer: Secrecy | undefined, walk: Walk): Reply {
  const label = record.field ?? record.key ?? record.name ?? record.Name ?? record.Key;
  const subject = typeof label === "string" ? secrecyOfMember(outer, label) : outer;
  let changes: Map<string, [string, unknown]> | undefined;
  for (const name in record) {
    const value = record[name];
    const secrecy = subject && (name === "value" || name === "Value") ? subject : secrecyOfMember(parent, name);
    const shownName = maskText(name, undefined, walk);
    const shown = maskValue(value, secrecy, subject, walk);
    if (shownName === name && Object.is(shown, value)) continue;
    changes ??= new Map();
    changes.set(name, [shownName, shown]);
  }
  return changes ? Object.fromEntries(Object.entries(record).map((entry) => changes.get(entry[0]) ?? entry)) : record;
}

function maskValue(value: unknown, secrecy: Secrecy | undefined, subject: Secrecy | undefined, walk: Walk): unknown {
  if (typeof value === "string") return maskText(value, secrecy, walk);
  if (Array.isArray(value)) return value.map((item) => maskValue(item, secrecy, subject, walk));
  if (typeof value === "number" || JSON.isRawJSON(value)) {
    const digits = secrecy && JSON.stringify(value);
    const shown = digits && maskText(digits, secrecy, walk);
    return shown === digits ? value : shown;
  }
  if (!isRecord(value)) return value;
  const { base64 } = value;
  return typeof base64 === "string"
    ? maskBinary(value, base64, secrecy, walk)
    : maskMembers(value, secrecy, subject, walk);
}

/** A JSON value with every secret masked, by its form or by the names above it. */
export function maskData(masks: Masks, value: unknown, name = ""): unknown {
  if (!masks.isOn) return value;
  return maskValue(value, secrecyOfName(name), undefined, { masks, count: 0, hasEncoded: false });
}

/** `maskData` for a document. */
export function maskRecord(masks: Masks, record: Reply): Reply {
  return masks.isOn ? maskMembers(record, undefined, undefined, { masks, count: 0, hasEncoded: false }) : record;
}

/**
 * Masks whatever a tool left unmasked, and counts all masks in `masked`. The names of a result's own fields are ours,
 * so they say nothing: a confirmation token is no secret.
 */
export function maskResult(masks: Masks, result: Reply, encodedHint?: string): void {
  if (!masks.isOn) return;
  const walk = { masks, count: 0, hasEncoded: false };
  const subject = typeof result.key === "string" ? secrecyOfName(result.key) : undefined;
  for (const name in result) {
    const value = result[name];
    if (typeof value !== "object" && (typeof value !== "string" || name === "next_cursor")) continue;
    result[name] = maskValue(value, name === "value" ? subject : undefined, subject, walk);
  }
  if (walk.count > 0) result.masked = walk.count;
  if (walk.hasEncoded && encodedHint && !result.decoded) result.hint = [result.hint, encodedHint].join(" ").trim();
}

/** A log whose audit lines hold masks in place of the secrets in key names, whoever writes them. */
export function withMaskedAudit(log: Log, table: MaskTable, config: Config): Log {
  return {
    ...log,
    audit(fields) {
      const { name, settings } = config.environments.find((each) => each.name === fields.environment) ?? config.initial;
      const line = { ...fields };
      maskResult(new Masks(table, name, settings.mask), line);
      log.audit(line);
    },
  };
}
