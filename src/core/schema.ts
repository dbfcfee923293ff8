import * as v from "valibot";
import { parsesAsJson } from "./parses-as-json.ts";

/** Short ways to declare flat tool arguments. Wrap one in `v.optional` to make it optional. */

function described<T>(schema: v.GenericSchema<T>, description: string): v.GenericSchema<T> {
  return description ? v.pipe(schema, v.description(description)) : schema;
}

export function text(description = ""): v.GenericSchema<string> {
  return described(v.string(), description);
}

/** The optional text arguments for which "" means nothing, since a model that has no value for one often sends that. */
export const handles = new WeakSet<object>();

/** Optional text that an earlier result gave, such as a cursor, a token or an id. */
export function handle(description = ""): v.OptionalSchema<v.GenericSchema<string>, undefined> {
  const schema = v.optional(text(description));
  handles.add(schema);
  return schema;
}

export function flag(description = ""): v.GenericSchema<boolean> {
  return described(v.boolean(), description);
}

export function integer(description: string, min?: number, max?: number): v.GenericSchema<number> {
  let schema: v.GenericSchema<number> = v.pipe(v.number(), v.integer(), v.safeInteger());
  if (min !== undefined) schema = v.pipe(schema, v.minValue(min));
  if (max !== undefined) schema = v.pipe(schema, v.maxValue(max));
  return described(schema, description);
}

export function oneOf<const T extends string>(choices: T[], description = ""): v.GenericSchema<T> {
  return described<T>(v.picklist(choices), description);
}

export function listOf<T>(item: v.GenericSchema<T>, description = "", minLength = 0): v.GenericSchema<T[]> {
  return described(minLength > 0 ? v.pipe(v.array(item), v.minLength(minLength)) : v.array(item), description);
}

/** Turns another form that a model may send into the declared one, before the argument is checked. */
type Adapt = (given: unknown) => unknown;
export const adapters = new WeakMap<object, Adapt>();

export function accepting<T extends object>(schema: T, adapt: Adapt): T {
  adapters.set(schema, adapt);
  return schema;
}

function refuseRounded(_: string, value: unknown): unknown {
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
    throw new Error("holds an integer beyond 2^53, which may have been rounded on its way. Send it as JSON text");
  }
  return value;
}

/** A free-form value: declared as JSON text, accepted as an object too, and given to the tool as text. */
export function jsonText(description: string): v.GenericSchema<string> {
  const schema = v.pipe(v.string(), v.check(parsesAsJson, "must be valid JSON text"), v.description(description));
  return accepting(schema, (given) => (typeof given === "string" ? given : JSON.stringify(given, refuseRounded)));
}
