import { isUtf8 } from "node:buffer";
import { MB } from "../../format.ts";
import { formatOf, mayBeEncoded } from "../decoders/formats.ts";
import { ALPHANUMERIC, classAt, eachLongRun, LETTER, NAME, runStart, TOKEN } from "./characters.ts";
import { addFormAt, addPersonal, addSpacedForms } from "./forms.ts";
import { keptInsideStrings } from "./json-safe.ts";
import { addGroup, addNamed, addTokenAfter } from "./named.ts";
import { isSecretName, MAYBE_TOKEN, mayEndSecretName, type Secrecy, secrecyOfWord } from "./names.ts";
import { ENCODED, MASK, MASK_START, type Secret } from "./secret.ts";

export type Search = {
  /** Also e-mail addresses and phone numbers. */
  isPersonal: boolean;
  /** How many encodings deep this text lay. */
  depth: number;
};

const MIN_TOKEN_CHARS = 16;
const MIN_BASE64_CHARS = 20;
const ESCAPED_SLASH = /\\{1,7}\//g;
const MAX_DEPTH = 4;
/** Checking a value decodes it to this many times its size at most, so that a page of bombs stays cheap. */
const MAX_GROWTH = 100;
const DECODED_BYTES = { least: MB, most: 16 * MB };

/** `stored` is the text with its escapes. */
type RunSearch = Search & { stored: string };

function addIfEncoded(start: number, end: number, search: RunSearch, found: Secret[]): void {
  const text = search.stored;
  const bytes = Buffer.from(text.slice(start, end), "base64");
  const isKnown = isUtf8(bytes) || formatOf(bytes) || text.startsWith('"base64":"', start - 10);
  const isWorthOpening = isKnown || mayBeEncoded(Buffer.from(text.slice(start, start + 24)));
  if (isWorthOpening && holdsSecret(bytes, { ...search, depth: search.depth + 1 })) {
    found.push({ kind: ENCODED, start, end, isEscaped: true });
  }
}

/** A run of the characters of keys and tokens. It may be a key, name one, or be base64 of something that holds one. */
function addInRun(text: string, from: number, to: number, search: RunSearch, found: Secret[]): void {
  // The letter of an escape, or the length that a binary format puts before a string, is no part of a word.
  const before = text.charCodeAt(from - 1);
  const isAfterMark = before === 92 || before < 32 || before > 127;
  let base64 = before === 92 && text[from] !== "/" ? from + 1 : from;
  let letters = 0;
  for (let at = from, previous = 0; at <= to; at++) {
    const current = at < to ? classAt(text, at) : 0;
    letters |= current;
    const startsWord = !(previous & ALPHANUMERIC) || (isAfterMark && at === from + 1);
    previous = current;
    if (current & ALPHANUMERIC && !startsWord) continue;
    const character = text[at];
    const end = (startsWord || character === "$") && at < to ? addFormAt(text, at, found) : undefined;
    if (end !== undefined) {
      [at, base64, letters, previous] = [end - 1, end, 0, 0];
      continue;
    }
    if (current & ALPHANUMERIC) continue;
    const count = found.length;
    if (at + MIN_TOKEN_CHARS <= to && character !== "=" && mayEndSecretName(text, at)) {
      const secrecy = secrecyOfWord(text.slice(runStart(text, at, NAME, 40), at));
      if (secrecy && secrecy !== MAYBE_TOKEN) addTokenAfter(text, at, secrecy, found);
      if (found.length > count) return;
    }
    if (at < to && character !== "." && character !== "=") continue;
    if (at - base64 >= MIN_BASE64_CHARS && (letters & LETTER) === LETTER) {
      addIfEncoded(base64, at + (text.startsWith("==", at) ? 2 : Number(character === "=")), search, found);
    }
    base64 = at + 1;
    letters = 0;
  }
}

/** The name of the whole value: its key, field or column. */
function addWhole(text: string, secrecy: Secrecy, found: Secret[]): void {
  if (/^\s*(?:\{\s*(?:\}|"[^"]*"\s*:)|\[\s*["{[\]\d])/.test(text)) {
    addGroup(text, text.search(/\S/), secrecy, '"', found);
    return;
  }
  const quotes = text.length > 1 && text.startsWith('"') && text.endsWith('"') ? 1 : 0;
  const [start, end] = [quotes, text.length - quotes];
  if (secrecy.covers(text.slice(start, Math.min(end, 1024)))) {
    found.push({ kind: secrecy.kind, start, end, isEscaped: quotes > 0 });
  }
}

/** In order, with those that overlap joined. Of two with one extent, the one that was found first gives the kind. */
export function merged(found: Secret[]): Secret[] {
  const joined: Secret[] = [];
  for (const secret of found.sort((one, other) => one.start - other.start || other.end - one.end)) {
    const last = joined.at(-1);
    if (!last || secret.start >= last.end) joined.push(secret);
    else if (secret.end > last.end) last.end = secret.end;
    else if (secret.start === last.start && secret.end === last.end) last.quote ??= secret.quote;
  }
  return joined;
}

/** Most of what a result holds is a short word or a number. */
function isShortAndPlain(text: string): boolean {
  if (text.length >= MIN_TOKEN_CHARS) return false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= 58 && code <= 61) return false;
  }
  return true;
}

/** The secrets in a text, in order. `secrecy` is what the name of the whole text says. Masks in it are passed over. */
export function findSecrets(given: string, search: Search, secrecy?: Secrecy): Secret[] {
  const found: Secret[] = [];
  if (!secrecy && !search.isPersonal && isShortAndPlain(given)) return found;
  const text = given.includes(MASK_START) ? given.replace(MASK, (mask) => "*".repeat(mask.length)) : given;
  // PHP's JSON escapes slashes, which must not end a run. Doubling them leaves every place as it is.
  const runs = text.includes("\\/") ? text.replace(ESCAPED_SLASH, (escaped) => "/".repeat(escaped.length)) : text;
  eachLongRun(runs, TOKEN, MIN_TOKEN_CHARS, (start, end) =>
    addInRun(runs, start, end, { ...search, stored: text }, found),
  );
  addSpacedForms(text, found);
  addNamed(text, found);
  if (secrecy) addWhole(text, secrecy, found);
  if (search.isPersonal) addPersonal(text, found);
  if (found.length === 0) return found;
  const wanted = search.isPersonal ? found : found.filter(({ kind }) => kind !== "phone");
  return merged(
    keptInsideStrings(
      text,
      wanted.sort((one, other) => one.start - other.start),
    ),
  );
}

/** For bytes in no format that we read. Noise spells a short name now and then, but hardly a legible value too. */
export function binaryShowsSecret(bytes: Buffer, search: Search): boolean {
  const text = bytes.toString("latin1");
  const isLegible = ({ start, end }: Secret): boolean => /^[ -~]{5}/.test(text.slice(start, end));
  if (findSecrets(text, search).some(isLegible)) return true;
  // A format that we do not know still spells the names of its fields.
  let hasName = false;
  eachLongRun(text, LETTER, 6, (start, end) => {
    hasName ||= mayEndSecretName(text, end) && isSecretName(text.slice(start, end));
  });
  return hasName;
}

/** Whether stored bytes hold a secret, or decode to one. What is too large to decode cannot be cleared. */
export function holdsSecret(stored: Buffer, search: Search, secrecy?: Secrecy): boolean {
  if (search.depth > MAX_DEPTH) return true;
  let bytes = stored;
  if (mayBeEncoded(stored)) {
    const { decodeValue }: typeof import("../decoders/decode.ts") = require("../decoders/decode.ts");
    const most = Math.min(Math.max(MAX_GROWTH * stored.length, DECODED_BYTES.least), DECODED_BYTES.most);
    const result = decodeValue(stored, most);
    if (result.problem?.reason === "too_large") return true;
    bytes = result.bytes;
  }
  if (isUtf8(bytes)) return findSecrets(bytes.toString(), search, secrecy).length > 0;
  return (secrecy?.covers("any text") && secrecy.kind !== "phone") || binaryShowsSecret(bytes, search);
}
