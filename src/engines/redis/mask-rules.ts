import { isUtf8 } from "node:buffer";
import { asText, BY_TOOL, type MaskRules, type Spell } from "../../core/values/mask-arguments.ts";

/** Makes text stand for itself in a glob. */
export function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]]/g, "\\$&");
}

const inGlob: Spell = (secret) => escapeGlob(asText(secret));
const inPointer: Spell = (secret) => asText(secret).replaceAll("~", "~0").replaceAll("/", "~1");
/** Text cannot carry a binary name, so its mask stays for `nameOf` to resolve. */
const asName: Spell = (secret, mask) => (isUtf8(secret) ? secret.toString() : mask);

export const MASK_RULES: MaskRules = {
  arguments: {
    key: asName,
    new_key: asName,
    keys: asName,
    field: asName,
    member: asName,
    key_base64: (secret) => secret.toString("base64"),
    ids: asText,
    group: asText,
    from_prefix: asText,
    to_prefix: asText,
    value_contains: asText,
    error_contains: asText,
    "where.value": asText,
    pattern: inGlob,
    match: inGlob,
    path: inPointer,
    select: inPointer,
    group_by: inPointer,
    sum: inPointer,
    // Which words of a raw command are names is known only once it is parsed.
    command: BY_TOOL,
    args: BY_TOOL,
  },
  changeOnePart:
    "Change only the part that is to change: a JSON member with redis_set_json (in a hash, the path is /FIELD/member), a field with redis_set_hash.",
  decodeHint: "An encoded value that holds a secret is withheld. Read it with redis_get_value and decode:true.",
};
