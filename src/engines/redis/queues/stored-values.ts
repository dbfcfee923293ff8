import { isJsonObject, type JsonObject } from "../../../core/values/exact-json.ts";

/** Stored bytes, one character for each (Latin-1), so that a binary name survives joining and matching. */
export type Bytes = string;

export function toBuffer(bytes: Bytes): Buffer {
  return Buffer.from(bytes, "latin1");
}

export function toBytes(value: string | Buffer): Bytes {
  return Buffer.from(value).toString("latin1");
}

export function toText(bytes: Bytes): string {
  return toBuffer(bytes).toString();
}

/** Undefined for anything but JSON. Only for looking: long numbers are rounded. */
export function parseJson(bytes: Bytes = ""): unknown {
  try {
    return JSON.parse(toText(bytes));
  } catch {
    return undefined;
  }
}

// A member that is missing, or of another type, reads as empty.

export function asObject(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function asString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function parseObject(bytes?: Bytes): JsonObject {
  return asObject(parseJson(bytes));
}

/** Milliseconds, from an ISO date or from a Unix time in any unit. Undefined for what is plainly no time. */
function timeOf(value: unknown): number | undefined {
  if (typeof value === "string" && /^\d{4}-\d\d-\d\d[T ]\d\d:/.test(value)) {
    return Date.parse(/(Z|[+-]\d\d:?\d\d)$/.test(value) ? value : `${value}Z`) || undefined;
  }
  const amount = typeof value === "string" || typeof value === "number" ? Number(value) : 0;
  return [1000, 1, 1e-3, 1e-6].map((scale) => amount * scale).find((time) => time > 1e12 && time < 1e13);
}

export function secondsSince(time: number, now: number): number {
  return Math.max(0, Math.round((now - time) / 1000));
}

/** How many seconds ago a stored time was. */
export function ageOf(value: unknown, now: number): number | undefined {
  const time = timeOf(value);
  return time === undefined ? undefined : secondsSince(time, now);
}
