/** Where a secret stands in a text. */
export type Secret = {
  start: number;
  end: number;
  /** What its mask calls it. */
  kind: string;
  /** Goes around the mask, where a number or an object of JSON becomes a string. */
  quote?: string;
  /** It stands in a JSON string, so its backslashes are escapes. */
  isEscaped?: boolean;
};

/** A mask as results show it. */
export const MASK: RegExp = /\[masked:([a-z_]+):([\da-f]{16})\]/g;
export const MASK_START = "[masked:";
/** The kind of a mask that stands for a whole value, which holds a secret in another encoding. */
export const ENCODED = "encoded";
