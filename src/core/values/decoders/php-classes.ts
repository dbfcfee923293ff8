import { type ObjectFields, plainOf } from "./graph.ts";

const DATE_CLASS = /^(DateTime(Immutable)?|(Illuminate\\Support|Carbon)\\Carbon(Immutable)?)$/;

function dateOf(object: ObjectFields): string | undefined {
  const [date, zone] = [object.get("date"), object.get("timezone")];
  if (typeof date !== "string" || typeof zone !== "string" || date.length + zone.length > 100) return undefined;
  const suffix = zone === "UTC" || zone === "Z" ? "Z" : /^[+-]/.test(zone) ? zone : `[${zone}]`;
  return `${date.replace(" ", "T").replace(/\.0+$/, "")}${suffix}`;
}

/** Gives a filled PHP array or object its shown form, for `serialize` and igbinary alike. */
export function finishPhpValue(fields: ObjectFields): ObjectFields {
  const { className, names, values } = fields;
  if (className === undefined) {
    if (names.every((name, index) => name === index)) fields.plain = values;
    return fields;
  }
  // A private or protected name has its class, or a star, between two zero bytes in front.
  for (const [at, name] of names.entries()) {
    if (typeof name === "string" && name.startsWith("\0") && name.length < 1_000)
      names[at] = name.slice(name.indexOf("\0", 1) + 1);
  }
  if (className === "stdClass") fields.className = undefined;
  else if (className === "ArrayObject" || className === "ArrayIterator") fields.plain = plainOf(values[1]);
  else if (className.length < 50 && DATE_CLASS.test(className)) fields.plain = dateOf(fields);
  return fields;
}
