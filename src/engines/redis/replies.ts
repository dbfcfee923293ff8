import { isUtf8 } from "node:buffer";
import { Failure } from "../../core/failure.ts";
import type { Shown } from "../../core/values/pieces.ts";
import { groupsOf } from "./batches.ts";
import type { Arg, Resp } from "./command.ts";
import { must } from "./errors.ts";

export type { Shown };

/** A whole name, for a result. The runner masks it on the way out. */
export function show(bytes: Arg): Shown {
  if (typeof bytes === "string") return bytes;
  if (isUtf8(bytes)) return bytes.toString();
  const text = javaTextOf(bytes);
  return { base64: bytes.toString("base64"), ...(text !== undefined && { text }) };
}

const JAVA_SIGNATURE = Buffer.from("aced0005", "hex");

/** The text of a name that Java serialised. The reader is loaded only for such a name. */
export function javaTextOf(name: Buffer): string | undefined {
  if (!name.includes(JAVA_SIGNATURE)) return undefined;
  const {
    javaKeyText,
  }: typeof import("../../core/values/decoders/java-key.ts") = require("../../core/values/decoders/java-key.ts");
  return javaKeyText(name);
}

/** An integer as a number, or as its digits when a number would round it. */
export function showInteger(digits: string): number | string {
  const value = Number(digits);
  return Number.isSafeInteger(value) ? value : digits;
}

/** A score as a number, or as Redis spells it when JSON has no such number or readers would round it. */
export function showScore(score: Resp | undefined): number | string {
  const value = Number(String(score));
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : String(score);
}

function unexpected(wanted: string): Failure {
  return new Failure("server_error", `The server's reply is not ${wanted}, as Redis's would be.`);
}

// Each reader below throws the server's error if the reply is one, and a server_error if it has another shape.

/** A bulk or simple string. */
export function bufferOf(reply: Resp | undefined): Buffer {
  const value = must(reply);
  if (value instanceof Buffer) return value;
  if (typeof value === "string") return Buffer.from(value);
  throw unexpected("text");
}

/** Undefined for nil. */
export function optionalBuffer(reply: Resp | undefined): Buffer | undefined {
  return reply === null || reply === undefined ? undefined : bufferOf(reply);
}

export function stringOf(reply: Resp | undefined): string {
  return typeof reply === "string" ? reply : bufferOf(reply).toString();
}

/** Nil is an empty array. */
export function arrayOf(reply: Resp | undefined): Resp[] {
  const value = must(reply ?? null) ?? [];
  if (Array.isArray(value)) return value;
  throw unexpected("an array");
}

export function buffersOf(reply: Resp | undefined): Buffer[] {
  return arrayOf(reply).map(bufferOf);
}

export function stringsOf(reply: Resp | undefined): string[] {
  return arrayOf(reply).map(stringOf);
}

/** A reply such as that of HGETALL or ZRANGE WITHSCORES, with its order and repeats kept. */
export function bufferPairsOf(reply: Resp | undefined): [name: Buffer, value: Buffer][] {
  return groupsOf(arrayOf(reply), 2).map(([name, value]) => [bufferOf(name), bufferOf(value)]);
}

/** One step of SCAN, HSCAN, SSCAN or ZSCAN. */
export function scanStepOf(reply: Resp | undefined): { next: string; items: Buffer[] } {
  const [next, items] = arrayOf(reply);
  return { next: stringOf(next), items: buffersOf(items) };
}

export type StreamEntry = { id: string; fields: [name: Buffer, value: Buffer][] };

/** The entries of XRANGE or XREVRANGE. */
export function streamEntriesOf(reply: Resp | undefined): StreamEntry[] {
  return arrayOf(reply).map((entry) => {
    const [id, fields] = arrayOf(entry);
    return { id: stringOf(id), fields: bufferPairsOf(fields) };
  });
}

export function numberOf(reply: Resp | undefined): number {
  return Number(String(must(reply)));
}

/** Undefined for nil, and for a command that the server lacks or denies. */
export function optionalNumber(reply: Resp | undefined): number | undefined {
  return reply instanceof Error || reply === null || reply === undefined ? undefined : Number(String(reply));
}

/** Seconds left, from PTTL; null for none. It rounds up, so that a key that still exists never shows 0. */
export function ttlSeconds(pttl: Resp | undefined): number | null | undefined {
  const milliseconds = optionalNumber(pttl);
  return milliseconds === undefined ? undefined : milliseconds < 0 ? null : Math.ceil(milliseconds / 1000);
}

/** A reply that alternates names and values. */
export function pairsOf(reply: Resp | undefined): Map<string, Resp> {
  return new Map(groupsOf(arrayOf(reply), 2).map(([name, value = null]) => [String(name), value]));
}

/** The text of INFO, by lower-case section and field. */
export function parseInfo(text: string): Record<string, Record<string, string>> {
  const sections: Record<string, Record<string, string>> = Object.create(null);
  let name = "server";
  for (const line of text.split(/\r?\n/)) {
    const colon = line.indexOf(":");
    const isHeading = line.startsWith("#");
    if (isHeading) name = line.slice(1).trim().toLowerCase();
    else if (colon <= 0) continue;
    const section = sections[name] ?? Object.create(null);
    if (!isHeading) section[line.slice(0, colon)] = line.slice(colon + 1);
    sections[name] = section;
  }
  return sections;
}

/** A score as Redis spells it, which has `inf` for infinity. */
export function parseScore(text: Arg): number {
  return Number(String(text).replace("inf", "Infinity"));
}

export function spellScore(score: number | undefined): string {
  return String(score).replace("Infinity", "inf");
}
