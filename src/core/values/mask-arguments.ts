import { isUtf8 } from "node:buffer";
import type { Reply } from "../dialect.ts";
import { invalid, refused } from "../failure.ts";
import { mapStrings } from "../map-strings.ts";
import { type Masks, unknownMask } from "./masks.ts";
import { MASK, MASK_START } from "./secrets/secret.ts";

/** Spells a secret for the argument in which its mask stood. Giving the mask back leaves it to the tool. */
export type Spell = (secret: Buffer, mask: string) => string;

/** For an argument whose masks the tool resolves itself. */
export const BY_TOOL: Spell = (_, mask) => mask;

/** How an engine deals with masks. */
export type MaskRules = {
  /** The arguments, and members of arguments, in which a mask stands for its secret. In any other it is refused. */
  arguments?: Record<string, Spell>;
  /** How to change one part of a value, and leave its secrets as they are. */
  changeOnePart?: string;
  /** How to look into a value that is withheld because it decodes to a secret. */
  decodeHint?: string;
};

export function asText(secret: Buffer): string {
  if (isUtf8(secret)) return secret.toString();
  throw invalid("That mask stands for bytes that are not text, which this argument cannot take.");
}

/** Also without its brackets, which may be escaped, and cut short. */
const MASK_REMAINS = /masked(?::|%3A)[a-z_]+(?::|%3A)[\da-f]{4}/;
/** A mask's start in hexadecimal, and in base64 at each of the three places that it can have in a group. */
const ENCODED_STARTS = [
  Buffer.from(MASK_START).toString("hex"),
  ...[0, 1, 2].map((lead) =>
    btoa(" ".repeat(lead) + MASK_START).slice(Math.ceil((lead * 4) / 3), Math.floor(((lead + 8) * 4) / 3)),
  ),
];

export function holdsMask(value: string | Buffer): boolean {
  if (value.length < 16) return false;
  const text = typeof value === "string" ? value : value.toString("latin1");
  if (text.includes("masked") && MASK_REMAINS.test(text)) return true;
  const unwrapped = text.includes("\n") ? text.replaceAll(/\r?\n/g, "") : text;
  return ENCODED_STARTS.some((start) => unwrapped.includes(start));
}

export function maskRefusal(what: string, changeOnePart = "Leave the masked part out."): Error {
  return refused(
    `${what} holds a mask. A mask is not the secret itself, so it is never stored or sent.`,
    changeOnePart,
  );
}

/** Bytes are never a name that a mask stands in for, so one that holds a mask is refused here. */
function hasMask(value: unknown, rules: MaskRules): boolean {
  if (value instanceof Buffer && holdsMask(value)) throw maskRefusal("A value in base64", rules.changeOnePart);
  if (typeof value === "string") return holdsMask(value);
  if (typeof value !== "object" || value === null || value instanceof Buffer) return false;
  return Object.values(value).filter((member) => hasMask(member, rules)).length > 0;
}

/** The arguments as a tool gets them: masks that name something are resolved, and any other is refused. */
export function resolveMasks(input: Reply, masks: Masks, rules: MaskRules = {}): Reply {
  let resolved = input;
  for (const name in input) {
    if (!hasMask(input[name], rules)) continue;
    const resolve = (text: string, member: string): string => {
      if (!holdsMask(text)) return text;
      const spell = rules.arguments?.[`${name}.${member}`] ?? rules.arguments?.[member];
      if (!spell) throw maskRefusal(`The argument ${name}`, rules.changeOnePart);
      const rest = text.replace(MASK, "");
      if (rest.includes(MASK_START)) throw unknownMask();
      // One in base64, or escaped, cannot be resolved, and a name may be stored too.
      if (holdsMask(rest)) throw maskRefusal(`The argument ${name}`, rules.changeOnePart);
      // A tool that resolves masks itself needs the quotes around them too.
      return spell === BY_TOOL ? text : masks.unmask(text, spell);
    };
    resolved = { ...resolved, [name]: mapStrings(input[name], resolve, name) };
  }
  return resolved;
}
