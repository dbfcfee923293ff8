import { mapStrings } from "../../../core/map-strings.ts";
import type { Reply } from "../../../core/tool.ts";
import { isJsonObject } from "../../../core/values/exact-json.ts";
import { maskRecord } from "../../../core/values/mask-data.ts";
import type { Masks } from "../../../core/values/masks.ts";

/** A shorter secret is masked only where it is a whole value, since it would be found in ordinary words. */
const MIN_CHARS_INSIDE_TEXT = 6;

function collectMasked(stored: unknown, shown: unknown, maskOf: Map<string, string>): void {
  if (typeof stored === "string" && typeof shown === "string" && stored !== shown) maskOf.set(stored, shown);
  const isTree = (value: unknown): value is object => Array.isArray(value) || isJsonObject(value);
  if (stored === shown || !isTree(stored) || !isTree(shown)) return;
  const masked = Object.values(shown);
  for (const [at, value] of Object.values(stored).entries()) collectMasked(value, masked[at], maskOf);
}

/** Masks the secrets of `source` wherever a script has copied them to: another field, its output or an error. */
export function maskCopies<T>(masks: Masks, source: Reply | undefined, value: T): T {
  const maskOf = new Map<string, string>();
  if (source) collectMasked(source, maskRecord(masks, source), maskOf);
  if (maskOf.size === 0) return value;
  const long = [...maskOf].filter(([secret]) => secret.length >= MIN_CHARS_INSIDE_TEXT);
  const inside = (text: string): string =>
    long.reduce((shown, [secret, mask]) => shown.replaceAll(secret, () => mask), text);
  return mapStrings(value, (text) => maskOf.get(text) ?? inside(text));
}
