import { Failure, invalid } from "../../../core/failure.ts";
import { KB } from "../../../core/format.ts";
import type { Plan } from "../../../core/tool.ts";
import { segmentsOf } from "../../../core/values/exact-json.ts";
import type { Arg, Command, Resp } from "../command.ts";
import { gives, type Precondition } from "../conditions.ts";
import { ask, type Redis, type RedisCall } from "../dialect.ts";
import { checkValue } from "../guard/check.ts";
import { JSON_TYPE } from "../keys/index.ts";
import { findPlace, textAt } from "../keys/json/page.ts";
import { askWhole, requireWholeFits } from "../keys/paging/reading.ts";
import { planOf } from "../plan.ts";
import { sourceOf } from "../read/value.ts";
import { numberOf, optionalBuffer, show, stringOf } from "../replies.ts";
import type { Expectation } from "../write/change.ts";
import { jsonTextOf, NO_PARENT, withMember } from "./text.ts";

/** `earlier` is the JSON text that is replaced, if there is any. */
type JsonEdit = {
  command: Command;
  earlier?: Arg;
  unchanged?: Precondition;
};

/** So much of a string is fetched with its type, which saves most edits two round trips. */
const FIRST_BYTES = 64 * KB;

async function wholeString(
  call: RedisCall,
  key: Arg,
  start: Resp | undefined,
  length: Resp | undefined,
): Promise<Buffer> {
  if (start instanceof Buffer && start.length < FIRST_BYTES) return start;
  requireWholeFits(numberOf(length));
  return optionalBuffer(await askWhole(sourceOf(call, key), ["GET", key])) ?? Buffer.alloc(0);
}

function editString(stored: Buffer, key: Arg, path: string, value: string): JsonEdit {
  const { text, earlier } = withMember(jsonTextOf(stored), segmentsOf(path), value);
  // The whole text is written back, which must not undo what another client did to it meanwhile.
  return {
    command: ["SET", key, text, "KEEPTTL"],
    earlier,
    unchanged: gives(["GET", key], stored),
  };
}

async function editDocument(call: RedisCall, key: Arg, path: string, value: string): Promise<JsonEdit> {
  const place = await findPlace(sourceOf(call, key), path);
  const command = ["JSON.SET", key, place.path, value];
  if (place.type) return { command, earlier: (await textAt(sourceOf(call, key), place)) ?? "(too large to show)" };
  if (place.parentType === "object") return { command };
  if (place.parentType === "array" && path.endsWith("/-"))
    return { command: ["JSON.ARRAPPEND", key, place.parentPath as string, value] };
  throw invalid(...NO_PARENT);
}

export async function planJsonEdit(call: RedisCall, key: Arg, path: string, value: string): Promise<Plan<Redis>> {
  checkValue(value, call.settings);
  const [kind, length, start] = await ask(call, [
    ["TYPE", key],
    ["STRLEN", key],
    ["GETRANGE", key, "0", `${FIRST_BYTES - 1}`],
  ]);
  const type = stringOf(kind);
  if (type === "none")
    throw new Failure("conflict", "The key does not exist. Nothing changed.", "Create it with redis_set_string.");
  if (type !== "string" && type !== JSON_TYPE) {
    throw new Failure(
      "conflict",
      `The key holds a ${type}, not JSON. Nothing changed.`,
      "Look at it with redis_get_value.",
    );
  }
  const { command, earlier, unchanged } =
    type === "string"
      ? editString(await wholeString(call, key, start, length), key, path, value)
      : await editDocument(call, key, path, value);
  const place = { db: call.scope.db, key };
  const expect: Expectation[] = [{ ...place, types: [type] }];
  if (unchanged) expect.push({ ...place, since: "it was read", when: [unchanged] });
  const brief = (text: Arg): unknown => {
    const { shown, used, length } = call.masks.show(text, [key, ...segmentsOf(path)], {
      maxChars: 2_000,
      maxBytes: 4_000,
    });
    return used < length ? { start: shown, length } : shown;
  };
  const before = earlier === undefined ? { exists: false } : { value: brief(earlier) };
  // max-value-chars holds for the caller's value, not for the rest of the stored text.
  return planOf(
    call,
    { origin: "internal", parts: [{ commands: [command] }], expect },
    () => ({ key: show(key), path, replaced: earlier !== undefined }),
    () => ({ changes: [{ key: show(key), path, before, after: { value: brief(value) } }] }),
  );
}
