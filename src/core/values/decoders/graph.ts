import { isUtf8 } from "node:buffer";
import { type Budget, CONTAINER_ITEMS, Undecodable } from "./reader.ts";

/** What a serialisation holds. Parts can be shared, and can hold themselves. A Buffer may be text. */
export type Value = null | boolean | number | bigint | string | Buffer | Value[] | ObjectFields;

/** A map, or an object of a class. Its names can be values of any kind. */
export class ObjectFields {
  readonly names: Value[] = [];
  readonly values: Value[] = [];
  /** Shown in its place: the text of a date, the items of a collection. */
  plain?: Value;

  constructor(public className?: string) {}

  add(name: Value, value: Value): this {
    this.names.push(name);
    this.values.push(value);
    return this;
  }

  /** From a list in which names and values alternate. */
  addPairs(items: Value[]): this {
    for (let at = 0; at + 1 < items.length; at += 2) this.add(items[at] ?? null, items[at + 1] ?? null);
    return this;
  }

  addAll({ names, values }: ObjectFields): this {
    for (let at = 0, count = names.length; at < count; at++) this.add(names[at] ?? null, values[at] ?? null);
    return this;
  }

  get(name: string): Value | undefined {
    return plainOf(this.values[this.names.indexOf(name)]);
  }
}

export function plainOf(value: Value | undefined): Value | undefined {
  return value instanceof ObjectFields && value.plain !== undefined ? value.plain : value;
}

export function textOrBytes(bytes: Buffer): string | Buffer {
  return isUtf8(bytes) ? bytes.toString() : bytes;
}

/** Printing a number takes time that grows with the square of its length. */
const MAX_INTEGER_BYTES = 4096;

/** From big-endian bytes. */
export function integerOf(bytes: Uint8Array, isSigned: boolean): bigint {
  if (bytes.length > MAX_INTEGER_BYTES) throw new Undecodable("too_large", "a number has too many digits");
  const value = BigInt(`0x0${bytes.toHex()}`);
  return isSigned ? BigInt.asIntN(bytes.length * 8, value) : value;
}

/** ISO 8601 with as many decimals as it needs, in the zone that is `offset` seconds east. Undefined if no date. */
export function timeText(seconds: number, nanoseconds: number, offset = 0): string | undefined {
  const local = new Date((seconds + offset) * 1000).toJSON();
  return local ? `${local.slice(0, -5)}${fractionText(nanoseconds)}${offsetText(offset)}` : undefined;
}

export function fractionText(nanoseconds: number): string {
  return nanoseconds ? `.${padded(nanoseconds, 9).replace(/(000)+$/, "")}` : "";
}

export function offsetText(seconds: number): string {
  if (seconds === 0) return "Z";
  const size = Math.abs(seconds);
  const rest = size % 60 ? `:${padded(size % 60)}` : "";
  return `${seconds < 0 ? "-" : "+"}${padded(Math.floor(size / 3600))}:${padded(Math.floor(size / 60) % 60)}${rest}`;
}

export function padded(value: number, digits = 2): string {
  return String(value).padStart(digits, "0");
}

/** `digits` divided by ten to the power of `scale`, with no rounding. */
export function decimalText(digits: bigint, scale: number): string {
  if (Math.abs(scale) > 100) return `${digits}E${-scale}`;
  if (scale <= 0) return String(digits * 10n ** BigInt(-scale));
  const text = String(digits < 0n ? -digits : digits).padStart(scale + 1, "0");
  return `${digits < 0n ? "-" : ""}${text.slice(0, -scale)}.${text.slice(-scale)}`;
}

/** ISO 8601, in seconds alone: PT90.5S. */
export function durationText(nanoseconds: bigint): string {
  return `PT${decimalText(nanoseconds, 9).replace(/\.?0*$/, "")}S`;
}

export function uuidText(value: bigint): string {
  const hex = BigInt.asUintN(128, value).toString(16).padStart(32, "0");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/**
 * Writes a value as JSON. A shared part is written each time, and one inside itself as `{"$cycle": levels up}`.
 * `openBytes` gives the JSON of bytes that are encoded themselves.
 */
export function jsonOf(root: Value, budget: Budget, openBytes: (bytes: Buffer) => string | undefined): string {
  const ancestors: Value[] = [];

  function scalar(value: Exclude<Value, Value[] | ObjectFields>): string {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value === "number") return Number.isFinite(value) ? String(value) : `"${value}"`;
    // Whoever parses the result would round a larger integer.
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? String(value) : `"${value}"`;
    if (value === null || typeof value === "boolean") return String(value);
    return openBytes(value) ?? (isUtf8(value) ? JSON.stringify(value.toString()) : `{"base64":"${value.toBase64()}"}`);
  }

  function nameOf(name: Value): string {
    const json = write(name);
    if (json.startsWith('"')) return json;
    // Each level of names inside names doubles its backslashes.
    budget.spendBytes(json.length);
    return JSON.stringify(json);
  }

  function inside(value: Value[] | ObjectFields): string {
    if (Array.isArray(value)) return `[${value.map(write).join()}]`;
    if (value.plain !== undefined) return write(value.plain);
    const members = value.names.map((name, at) => `${nameOf(name)}:${write(value.values[at] ?? null)}`);
    if (value.className !== undefined) members.unshift(`"$class":${write(value.className)}`);
    return `{${members.join()}}`;
  }

  function write(value: Value): string {
    if (!Array.isArray(value) && !(value instanceof ObjectFields)) {
      const json = scalar(value);
      budget.spendBytes(json.length + 1);
      return json;
    }
    budget.spendBytes(CONTAINER_ITEMS * 2);
    const earlier = ancestors.indexOf(value);
    if (earlier >= 0) return `{"$cycle":${ancestors.slice(earlier).filter((each) => plainOf(each) === each).length}}`;
    budget.enter();
    ancestors.push(value);
    const json = inside(value);
    ancestors.pop();
    budget.leave();
    return json;
  }

  return write(root);
}
