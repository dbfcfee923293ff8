import * as v from "valibot";
import { isRecord } from "../../core/arguments.ts";
import { objectAt } from "./document.ts";
import { cannotObey, couldRestrict } from "./restrictions.ts";

const scalar = v.pipe(v.union([v.string(), v.number(), v.boolean()], "text"), v.transform(String));
const list = v.array(scalar, "a list");
const texts = v.nullish(list);
const object = v.custom<object>(isRecord, "an object");
const named = v.nullish(v.pipe(object, v.record(v.string(), v.nullable(scalar))));
const text = v.nullish(v.string("text"));
const flag = v.nullish(v.boolean("true or false"));
const amount = v.fallback(v.pipe(scalar, v.transform(Number), v.finite()), 0);
const toolSwitch = v.union([v.boolean(), v.pipe(object, v.looseObject({ enabled: flag }))]);

/** Every key that is read, under the name that each client gives it. */
const KEYS = {
  type: text,
  transport: v.fallback(text, null),
  transportType: text,
  disabled: flag,
  enabled: flag,

  command: v.nullish(v.union([v.string(), list], "text")),
  args: texts,
  cwd: text,
  env: named,
  environment: named,
  envFile: text,
  env_vars: v.nullish(v.array(v.union([v.string(), v.object({ name: v.string() })], "a name"), "a list")),

  url: text,
  serverUrl: text,
  httpUrl: text,
  headers: named,
  http_headers: named,
  env_http_headers: named,
  bearer_token_env_var: text,

  includeTools: texts,
  enabled_tools: texts,
  excludeTools: texts,
  disabledTools: texts,
  disabled_tools: texts,
  /** Copilot's list of the only tools allowed, or Codex's table of settings for each. */
  tools: v.nullish(v.union([list, v.pipe(object, v.record(v.string(), toolSwitch))], "a list of tool names")),

  timeout: amount,
  tool_timeout_sec: amount,
  startup_timeout_sec: amount,
  startup_timeout_ms: amount,
};
const WrittenEntry = v.object(KEYS, "an object");
export type WrittenEntry = v.InferOutput<typeof WrittenEntry>;

export function parseEntry(given: unknown): WrittenEntry {
  const { command } = objectAt(given);
  // Older versions of Zed put `path`, `args` and `env` under `command`.
  const flat = isRecord(command) ? { ...objectAt(given), ...command, command: command.path } : given;
  const parsed = v.safeParse(WrittenEntry, flat);
  if (!parsed.success) throw new Error(`${v.getDotPath(parsed.issues[0]) ?? "it"} must be ${parsed.issues[0].message}`);
  return parsed.output;
}

export function refuseUnknownRestrictions(given: unknown): void {
  const unread = [
    ...Object.entries(objectAt(given)).filter(([key]) => !Object.hasOwn(KEYS, key)),
    ...Object.values(objectAt(given, "tools")).flatMap((each) =>
      Object.entries(objectAt(each)).filter(([key]) => key !== "enabled"),
    ),
  ];
  const suspect = unread.find(([key, value]) => couldRestrict(key, value));
  if (suspect) throw cannotObey(suspect[0]);
}
