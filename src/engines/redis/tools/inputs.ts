import * as v from "valibot";
import { isRecord } from "../../../core/arguments.ts";
import { invalid } from "../../../core/failure.ts";
import { accepting, handle, integer } from "../../../core/schema.ts";
import { MASK_START } from "../../../core/values/secrets/secret.ts";
import type { Arg } from "../command.ts";
import type { RedisCall } from "../dialect.ts";
import { checkPrefix } from "../guard/limits.ts";

/** A century, which is far from where Redis's clock overflows. */
const MAX_TTL_SECONDS = 3_200_000_000;

export const db = v.optional(integer(""));
export const cursor = handle("next_cursor of the same call");
export const ttlSeconds = integer("", 1, MAX_TTL_SECONDS);

function fromBase64(encoded: unknown): Buffer | undefined {
  try {
    return typeof encoded === "string" ? Buffer.from(Uint8Array.fromBase64(encoded)) : undefined;
  } catch {
    return undefined;
  }
}

/** Declared as text. It also takes `{"base64":...}`, as a read shows bytes that are not text. */
export function bytes(description = ""): v.GenericSchema<Arg> {
  const isArg = (given: unknown): boolean => typeof given === "string" || given instanceof Buffer;
  const schema: v.GenericSchema<Arg> = { ...v.custom<Arg>(isArg), type: "string", expects: "string" };
  return accepting(description ? v.pipe(schema, v.description(description)) : schema, (given) => {
    if (!isRecord(given) || typeof given.base64 !== "string") return given;
    // A name that is withheld has a mask in place of its base64.
    const decoded = given.base64.startsWith(MASK_START) ? given.base64 : fromBase64(given.base64);
    if (!decoded) throw new Error("holds text that is not base64");
    return decoded;
  });
}

/** The name of a key, field or member. Only the mask of a binary name is still unresolved by now. */
export function nameOf(given: Arg, call: RedisCall): Arg {
  return typeof given === "string" && given.includes(MASK_START) ? call.masks.resolve(given) : given;
}

export const existingKey = {
  key: v.optional(bytes()),
  key_base64: handle("For a binary key, in place of key"),
};

export function keyOf(input: { key?: Arg; key_base64?: string }, call: RedisCall): Arg {
  const { key, key_base64: encoded } = input;
  if (key && encoded !== undefined) throw invalid("Give key or key_base64, not both.");
  if (key === undefined && encoded === undefined) throw invalid("The argument key is missing.");
  const given = encoded === undefined ? nameOf(key ?? "", call) : fromBase64(encoded);
  if (given === undefined) throw invalid("The argument key_base64 must be base64.");
  checkPrefix(given, call.settings);
  return given;
}
