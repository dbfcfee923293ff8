import { jsonText, text } from "../../../core/schema.ts";
import { tool } from "../dialect.ts";
import { db, existingKey, keyOf } from "./inputs.ts";

export const setJson = tool({
  name: "redis_set_json",
  description:
    "Change or add one member of JSON in a string, hash field (/FIELD/member) or RedisJSON. Every other byte and the TTL stay.",
  input: {
    ...existingKey,
    path: text("JSON Pointer, such as /user/name. /tags/- appends"),
    value: jsonText('JSON text, such as 42, "\\"Ada\\"" or {"a":1}'),
    db,
  },
  effect: "destroy",
  plan: async (input, call) =>
    (await import("../json/edit.ts")).planJsonEdit(call, keyOf(input, call), input.path, input.value.trim()),
});
