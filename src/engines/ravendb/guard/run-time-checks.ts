import { ESCAPE_KEYS, LIFETIME_KEYS } from "./script-names.ts";

/**
 * Checks that are added to a patch, for what cannot be known before it runs. Each is a function that passes its
 * argument on or throws. They use operators only, since a script could replace any global or method.
 */

export const STOPPED = "mcp-redis refused a reserved name";

function keyCheck(tests: string[]): string {
  const isReserved = [...tests, ...ESCAPE_KEYS.map((key) => `k === '${key}'`)].join(" || ");
  // The key becomes text once, so that an object cannot show one name to the check and another to the access.
  return `(k => typeof k === 'number' ? k : (k = '' + k, ${isReserved}) ? (() => { throw '${STOPPED}' })() : k)`;
}

export const CHECK_READ_KEY = keyCheck([]);
export const CHECK_WRITTEN_KEY = keyCheck(["k[0] === '@'"]);

const hasLifetime = LIFETIME_KEYS.map((key) => `'${key}' in m`).join(" || ");
export const CHECK_PUT_DOCUMENT = `(d => { const m = d['@metadata']; if (m && (${hasLifetime})) throw '${STOPPED}'; return d })`;

export type TextEdit = { start: number; end: number; text: string };

export function wrap({ start, end }: { start: number; end: number }, check: string): TextEdit[] {
  return [
    { start, end: start, text: `${check}((` },
    { start: end, end, text: "))" },
  ];
}

export function applyEdits(source: string, edits: TextEdit[]): string {
  let done = 0;
  let result = "";
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += source.slice(done, start) + text;
    done = end;
  }
  return result + source.slice(done);
}
