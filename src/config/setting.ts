/** What one setting is. Its YAML key, variable, flag, help line and reference row all derive from this row. */
export type Setting<T> = {
  kind: "text" | "number" | "boolean" | "list";
  default: T;
  help: string;
  /** Turns what the user wrote into the value, or throws an Error that says what was expected. */
  parse(written: Written): T;
  /**
   * A named environment inherits guards and limits, never an address or a credential.
   * A `process` setting holds for the whole process and cannot stand in a named environment.
   */
  role: "address" | "credential" | "guard" | "limit" | "process";
  /** Hidden in `check` and removed from errors and logs. */
  secret?: boolean;
  /** A file or folder. In `redis.yml` it is relative to that file. */
  path?: boolean;
  /** The documented YAML key, where it differs from the key that the code reads. Both work. */
  name?: string;
  /** Other YAML keys for the same setting. */
  keys?: string[];
  /** Replaces the derived variable name. The first is the documented one. */
  variables?: string[];
  /** Replaces the derived flag name (no dashes). The first is the documented one. */
  flags?: string[];
  /** A variable that sets this for the environment `prod`, and makes that a production environment. */
  prodVariable?: string;
};

export type Written = string | string[];
export type Details = Pick<Setting<unknown>, "help" | "role"> &
  Partial<Pick<Setting<unknown>, "secret" | "path" | "name" | "keys" | "variables" | "flags" | "prodVariable">>;

/** A value that the user wrote, and where. */
export type Entry = { key: string; written: Written; source: string };

/** Stops the start with exit code 2. */
export class ConfigError extends Error {}

const BOOLEAN_WORDS = new Map([
  ...["true", "yes", "on", "y", "t", "1"].map((word) => [word, true] as const),
  ...["false", "no", "off", "n", "f", "0"].map((word) => [word, false] as const),
]);

export function isBooleanWord(word: string): boolean {
  return BOOLEAN_WORDS.has(word.toLowerCase());
}

export function single(written: Written): string {
  if (typeof written !== "string") throw new Error("expected one value, not a list");
  return written;
}

export function text(fallback: string, details: Details): Setting<string> {
  const exact = details.secret === true;
  return { kind: "text", default: fallback, parse: (w) => (exact ? single(w) : single(w).trim()), ...details };
}

export function number(fallback: number, min: number, max: number, details: Details): Setting<number> {
  const parse = (written: Written): number => {
    const digits = single(written).trim();
    const value = /^\d+(_\d{3})*$/.test(digits) ? Number(digits.replaceAll("_", "")) : Number.NaN;
    if (!(value >= min && value <= max)) throw new Error(`expected a whole number from ${min} to ${max}`);
    return value;
  };
  return { kind: "number", default: fallback, parse, ...details };
}

export function boolean(fallback: boolean, details: Details, words: Record<string, boolean> = {}): Setting<boolean> {
  const parse = (written: Written): boolean => {
    const word = single(written).trim().toLowerCase();
    const value = Object.hasOwn(words, word) ? words[word] : BOOLEAN_WORDS.get(word);
    if (value === undefined) throw new Error("expected true or false");
    return value;
  };
  return { kind: "boolean", default: fallback, parse, ...details };
}

export function choice<const T extends string>(fallback: NoInfer<T>, choices: T[], details: Details): Setting<T> {
  const parse = (written: Written): T => {
    const found = choices.find((each) => each.toLowerCase() === single(written).trim().toLowerCase());
    if (found === undefined) throw new Error(`expected one of ${choices.join(", ")}`);
    return found;
  };
  return { kind: "text", default: fallback, parse, ...details };
}

/** A YAML list, or text with commas between the items. `check` may throw to refuse an item. */
export function list(details: Details, check: (item: string) => void = () => {}): Setting<string[]> {
  const parse = (written: Written): string[] => {
    const items = typeof written === "string" ? written.split(",").map((item) => item.trim()) : written;
    if (items.includes("")) throw new Error("the list has an empty item");
    items.forEach(check);
    return items;
  };
  return { kind: "list", default: [], parse, ...details };
}
