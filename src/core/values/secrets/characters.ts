// The release binary has no JIT, so its regular expressions are interpreted. Loops over these classes find the few
// places in a value that are worth one.

export const DIGIT = 1;
export const LOWER = 2;
export const UPPER = 4;
export const LETTER: number = LOWER | UPPER;
export const ALPHANUMERIC: number = LETTER | DIGIT;
/** What keys and tokens are written with. */
export const TOKEN = 8;
/** What the name of a field or variable is written with. */
export const NAME = 16;
/** What a card number is written with. */
export const GROUPED_DIGITS = 32;
export const SPACE = 64;

const PATTERNS: [flag: number, pattern: RegExp][] = [
  [DIGIT, /\d/],
  [LOWER, /[a-z]/],
  [UPPER, /[A-Z]/],
  [TOKEN, /[\w+/=.$%~-]/],
  [NAME, /[\w.-]/],
  [GROUPED_DIGITS, /[\d -]/],
  [SPACE, /\s/],
];

const CLASSES = Uint8Array.from({ length: 128 }, (_, code) =>
  PATTERNS.reduce((flags, [flag, pattern]) => (pattern.test(String.fromCharCode(code)) ? flags | flag : flags), 0),
);

/** The classes of one character. None past either end of the text. */
export function classAt(text: string, at: number): number {
  if (at < 0 || at >= text.length) return 0;
  const code = text.charCodeAt(at);
  return code < 128 ? (CLASSES[code] ?? 0) : NAME;
}

/** The end of the run of these classes that starts at `from`, looking no further than `reach`. */
export function runEnd(text: string, from: number, classes: number, reach = Infinity): number {
  let at = from;
  while (at - from < reach && classAt(text, at) & classes) at++;
  return at;
}

/** The start of the run of these classes that ends at `from`, looking back no further than `reach`. */
export function runStart(text: string, from: number, classes: number, reach = Infinity): number {
  let at = from;
  while (from - at < reach && classAt(text, at - 1) & classes) at--;
  return at;
}

/** Visits each run of at least `length` characters of a class. Short words are stepped over, and never read. */
export function eachLongRun(
  text: string,
  classes: number,
  length: number,
  visit: (start: number, end: number) => void,
): void {
  for (let last = length - 1; last < text.length; ) {
    const start = runStart(text, last + 1, classes, length);
    if (last + 1 - start < length) {
      last = start + length - 1;
      continue;
    }
    const end = runEnd(text, last, classes);
    visit(start, end);
    last = end + length;
  }
}

/** Visits each place where `needle` stands. */
export function eachPlace(text: string, needle: string, visit: (at: number) => void): void {
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + 1)) visit(at);
}

/** The match of a sticky pattern at one place. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Whether a word looks generated, like `k3Jx9QpL2m`, and not written, like `user-1234` or `getUserName`. */
export function looksRandom(word: string): boolean {
  if (word.length < 8 || runEnd(word, 0, TOKEN) < word.length) return false;
  let changes = 0;
  let sameClass = 0;
  let chunk = 0;
  let chunkClasses = 0;
  for (let at = 0, previous = 0; at < word.length; at++) {
    const current = classAt(word, at) & ALPHANUMERIC;
    const isChange = current !== 0 && previous !== 0 && current !== previous;
    // A capital after a whole word is camel case.
    if (isChange && ((current | previous) & DIGIT || (current === UPPER && sameClass <= 2))) changes++;
    sameClass = current === previous ? sameClass + 1 : 1;
    chunk = current ? chunk + 1 : 0;
    chunkClasses = current ? chunkClasses | current : 0;
    if (chunk >= 24 || (chunk >= 16 && chunkClasses & DIGIT && chunkClasses & LETTER)) return true;
    previous = current;
  }
  return changes >= (word.length >= 12 ? 3 : 4) || UUID.test(word);
}

export function backslashesBefore(text: string, at: number): number {
  let count = 0;
  while (text[at - count - 1] === "\\") count++;
  return count;
}

/** Where the string that starts at `from` is closed, or the text's end. Its quotes have `escapes` backslashes. */
export function closingQuote(text: string, from: number, quote: string, escapes: number): number {
  let close = text.indexOf(quote, from);
  while (close >= 0 && backslashesBefore(text, close) % (2 * escapes + 2) !== escapes)
    close = text.indexOf(quote, close + 1);
  return close < 0 ? text.length : close;
}
