// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters stand for placeholders
import { isUtf8 } from "node:buffer";
import { escapeGlob } from "../../guard/pattern.ts";

/**
 * A shape is a key's name, as latin1 text, with one control character in place of each part that is plainly a value.
 * No name can pass for a placeholder, since its own control characters become BINARY.
 */
const NUMBER = "\x01";
const UUID = "\x02";
const HASH = "\x03";
const DATE = "\x04";
const IP = "\x05";
const EMAIL = "\x06";
const BINARY = "\x07";
/** A word that looks random by itself. */
export const RANDOM = "\x08";
/** A part that was found to vary from key to key. */
export const VARIED = "\x09";

const LABELS = ["", "<n>", "<uuid>", "<hash>", "<date>", "<ip>", "<email>", "<binary>", "<id>", "<id>"];
const PLACEHOLDERS = /[\x01-\x09]/g;
const SEPARATOR = /([^a-zA-Z\d\x80-\xff\x01-\x09])/;
const LAST_WORD = /[a-zA-Z\d\x80-\xff]*$/;
export const MAX_NAME_BYTES = 256;
/** More of a name is kept than its shape needs, so that a secret in it is still known by its form. */
const KEPT_NAME_BYTES = 4_096;

const UUIDS = /[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}/gi;
const DATES = /(?:19|20)\d\d-[01]\d-[0-3]\d(?:[T ]\d\d(?::\d\d){0,2}(?:\.\d+)?(?:Z|\+\d\d:?\d\d)?)?(?![\da-z])/g;
const IPV4 = /\b\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}\b/g;
const IPV6 = /\b[23f][\da-f]{3}(?:(?::[\da-f]{1,4}){7}|(?::[\da-f]{1,4}){0,6}::(?:[\da-f]{1,4}\b:?){0,6}\b)/g;
const EMAILS = /[\w.+-]+@[a-z\d-]+(?:\.[a-z\d-]+)+/gi;
/** Where `_` and `-` are the only separators, they end the address. */
const PLAIN_EMAILS = /[a-z\d.+]+@[a-z\d-]+(?:\.[a-z\d]+)+/gi;
/** By character: 1 for a letter, 2 for a digit. */
const KINDS = Uint8Array.from({ length: 256 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /\d/.test(character) ? 2 : Number(/[a-z]/i.test(character));
});
const JAVA_STRING = /^\xac\xed\x00\x05t../s;

/** For a word with `runs` runs of digits, of `digits` in all. */
function shapeOfWord(word: string, digits: number, runs: number): string {
  if (word.length >= 32 && /^[\da-f]+$/i.test(word)) return HASH;
  if (digits === word.length) return NUMBER;
  return runs > 1 || (word.length >= 20 && !/\d$/.test(word)) ? RANDOM : word.replace(/\d+/, NUMBER);
}

/** Replaces the words that hold digits. It runs for every key, and a regular expression is much slower. */
function shapeOfWords(text: string): string {
  let shape = "";
  let copied = 0;
  for (let start = 0, end = 0; start < text.length; start = ++end) {
    let digits = 0;
    let runs = 0;
    for (let wasDigit = 0; end < text.length; end++) {
      const kind = KINDS[text.charCodeAt(end)] ?? 0;
      if (kind === 0) break;
      const isDigit = kind >> 1;
      digits += isDigit;
      runs += isDigit & ~wasDigit;
      wasDigit = isDigit;
    }
    if (digits === 0) continue;
    shape += text.slice(copied, start) + shapeOfWord(text.slice(start, end), digits, runs);
    copied = end;
  }
  return shape + text.slice(copied);
}

/** Keeps the readable start of a name that is not text. */
function readable(name: string): string {
  const text = name.replace(JAVA_STRING, "");
  const header = text === name ? "" : BINARY;
  if (!/[\x00-\x1f\x7f]/.test(text) && isUtf8(Buffer.from(text, "latin1"))) return header + text;
  return header + text.slice(0, text.search(/[^ -~]/)).replace(LAST_WORD, "") + BINARY;
}

/** A key as the text that shapes and tallies work on. */
export function nameTextOf(key: Buffer): string {
  return key.toString("latin1", 0, KEPT_NAME_BYTES);
}

export function shapeOf(name: string): string {
  if (name.length > MAX_NAME_BYTES) return shapeOf(name.slice(0, MAX_NAME_BYTES / 2).replace(LAST_WORD, "")) + RANDOM;
  let shape = /[^ -~]/.test(name) ? readable(name) : name;
  if (shape.includes("@")) shape = shape.replace(shape.includes(":") ? EMAILS : PLAIN_EMAILS, EMAIL);
  if (shape.includes("-")) shape = shape.replace(UUIDS, UUID).replace(DATES, DATE);
  if (shape.includes(".")) shape = shape.replace(IPV4, IP);
  if (/:[\da-f]{0,4}:[\da-f]{0,4}:|::/.test(shape)) shape = shape.replace(IPV6, IP);
  return shapeOfWords(shape);
}

/** Words at the even places, some of them empty, and one separator at each odd place. */
export function partsOf(shape: string): string[] {
  return shape.split(SEPARATOR);
}

export function hasPlaceholder(shape: string): boolean {
  return /[\x01-\x09]/.test(shape);
}

/** Values with weak separators in them, such as slugs and paths, would otherwise give one pattern for each length. */
export function joinVaried(shape: string): string {
  return shape.replace(/[\x08\x09](?:[^:|#{}a-zA-Z\x80-\xff\x01-\x09]+[\x08\x09])*/g, VARIED);
}

/** Puts back the leading parts that every key has in common, such as the 2 of `api:v2:`. */
export function withConstants(shape: string, common: string): string {
  for (let start = common.replace(LAST_WORD, ""); start !== ""; start = start.slice(0, -1).replace(LAST_WORD, "")) {
    const own = shapeOf(start).replaceAll(RANDOM, VARIED);
    if (shape.startsWith(own) && !own.includes(BINARY)) return start + shape.slice(own.length);
  }
  return shape;
}

function asText(shape: string): string {
  return Buffer.from(shape, "latin1").toString();
}

export function patternOfShape(shape: string): string {
  return asText(shape).replace(PLACEHOLDERS, (mark) => LABELS[mark.charCodeAt(0)] ?? "");
}

/** A glob that matches every key of the shape, and perhaps others. Past three stars the guard might refuse it. */
export function globOf(shape: string): string {
  const literals = asText(shape)
    .split(/[\x01-\x09]+/)
    .map(escapeGlob);
  return (literals.length > 4 ? [...literals.slice(0, 3), literals.at(-1)] : literals).join("*");
}
