import type { Reply } from "../../../../core/dialect.ts";
import { jsonBytes } from "../../../../core/truncate.ts";
import type { Masks } from "../../../../core/values/masks.ts";
import { javaTextOf, type Shown } from "../../replies.ts";

const MAX_NAME_BYTES = 600;
/** What `{"field":,"value":},` takes, for a field that cannot be a member of a JSON object. */
const PAIR_BYTES = 20;

/** A field's name as shown, and the bytes that it takes in a result. */
export function fieldLabelOf(masks: Masks, name: Buffer): { label: Shown; bytes: number; isCut: boolean } {
  const { shown: masked, used } = masks.show(name, [], { maxBytes: MAX_NAME_BYTES });
  const text = typeof masked === "string" ? undefined : javaTextOf(name);
  const shown = typeof masked === "string" || text === undefined ? masked : { ...masked, text: masks.text(text) };
  return {
    label: shown,
    bytes: jsonBytes(shown) + (typeof shown === "string" ? 1 : PAIR_BYTES),
    isCut: used < name.length,
  };
}

type ShownFields = { set(name: Shown, value: Shown): true; under(member: string): Reply };

/** The fields of a hash or of a stream entry. Only an entry can hold one name twice. */
export function createFields(keepsRepeats = false): ShownFields {
  const named: Reply = Object.create(null);
  const binary: Reply[] = [];
  const repeated: Reply[] = [];
  return {
    set(field, value) {
      if (typeof field !== "string") binary.push({ field, value });
      else if (keepsRepeats && field in named) repeated.push({ field, value });
      else named[field] = value;
      return true;
    },
    under: (member) => ({
      [member]: named,
      binary_fields: binary.length > 0 ? binary : undefined,
      repeated_fields: repeated.length > 0 ? repeated : undefined,
    }),
  };
}
