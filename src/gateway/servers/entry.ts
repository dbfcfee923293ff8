import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { parseEnv } from "node:util";
import * as v from "valibot";
import type { Address } from "../../config/tables/gateway.ts";
import { isRecord } from "../../core/arguments.ts";
import { mapStrings } from "../../core/map-strings.ts";
import { digest } from "../cache.ts";
import { secretsOf } from "./secrets.ts";

/** One server of the servers file. */
export type ServerSpec = {
  name: string;
  /** Where it is, or why it cannot be reached. */
  address: Address | { fault: string };
  /** Changes with the entry, but not with its credentials, which it must not give away. */
  fingerprint: string;
  secrets: string[];
  /** The entry's own choice of tools. */
  only?: string[];
  never?: string[];
  /** Why it is left out. */
  skipped?: string;
};

const scalar = v.pipe(v.union([v.string(), v.number(), v.boolean()], "text"), v.transform(String));
const texts = v.nullish(v.array(scalar, "a list"));
const named = v.nullish(v.pipe(v.custom(isRecord, "an object"), v.record(v.string(), v.nullable(scalar))));
const text = v.nullish(v.string("text"));
const flag = v.nullish(v.boolean("true or false"));
const Written = v.object(
  {
    ...{ type: text, transport: v.fallback(text, null), transportType: text, disabled: flag, enabled: flag },
    ...{ command: text, args: texts, env: named, envFile: text, cwd: text },
    ...{ url: text, serverUrl: text, httpUrl: text, headers: named },
    ...{ includeTools: texts, excludeTools: texts, disabledTools: texts },
  },
  "an object",
);
type Written = v.InferOutput<typeof Written>;

/** Fills in `${NAME}`, `${env:NAME}`, `${NAME:-default}` and the editors' own variables. */
function expand(written: string, workspace: string): string {
  const builtIn = { workspaceFolder: workspace, workspaceFolderBasename: basename(workspace), userHome: homedir() };
  const variables: Record<string, string | undefined> = { ...process.env, ...builtIn, pathSeparator: sep };
  return written.replace(/\$\{(?:(env|input):)?([\w.-]+?)(?::-([^}]*))?\}/g, (whole, kind, name, fallback) => {
    if (kind === "input") throw new Error(`only an editor can ask for ${whole}. Use \${env:NAME} in its place`);
    const value = variables[name] || (fallback ?? variables[name]);
    if (typeof value !== "string") throw new Error(`it needs the variable ${name}, which is not set`);
    return value;
  });
}

function addressOf(entry: Written, folder: string): Address {
  const workspace = /^\.(vscode|cursor|roo|gemini)$/.test(basename(folder)) ? dirname(folder) : folder;
  function fill(written: string): string {
    if (written.includes("\0")) throw new Error("a value holds a NUL character");
    return expand(written, workspace);
  }
  const path = (written: string): string => fill(written).replace(/^~(?=$|[\\/])/, homedir);
  const fillAll = (values: Written["env"]): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values ?? {}).flatMap(([name, value]) => (value === null ? [] : [[name, fill(value)]])),
    );
  const type = (entry.type ?? entry.transport ?? entry.transportType ?? "").toLowerCase();
  const url = entry.httpUrl || entry.url || entry.serverUrl;

  if (entry.command?.trim() && !(url && /http|sse/.test(type))) {
    const fromFile = entry.envFile ? parseEnv(readFileSync(resolve(workspace, path(entry.envFile)), "utf8")) : {};
    const line = entry.command.trim();
    // Cursor takes a whole command line. A first word with no slash cannot be half of a path that has spaces.
    const [command = "", ...first] = /^[\w.-]+\s[^"']*$/.test(line) ? line.split(/\s+/) : [line];
    return {
      transport: "stdio",
      command: path(command),
      args: [...first, ...(entry.args ?? [])].map(fill),
      env: { ...(fromFile as Record<string, string>), ...fillAll(entry.env) },
      cwd: entry.cwd ? resolve(workspace, path(entry.cwd)) : undefined,
    };
  }
  if (!url) throw new Error('it has neither "command" nor "url"');
  const filled = fill(url).trim();
  if (!/^https?:\/\//i.test(filled) || !URL.canParse(filled))
    throw new Error("its url is no http:// or https:// address");
  const transport = type === "sse" ? "sse" : type.includes("http") || entry.httpUrl ? "http" : "auto";
  return { transport, url: filled, headers: fillAll(entry.headers) };
}

function fingerprintOf(address: Address, secrets: string[]): string {
  const longestFirst = secrets.toSorted((a, b) => b.length - a.length);
  const mask = (value: string): string => longestFirst.reduce((masked, secret) => masked.replaceAll(secret, ""), value);
  return digest(JSON.stringify(mapStrings(address, mask)));
}

/** A faulty entry costs only its own server. */
export function readEntry(name: string, given: unknown, folder: string): ServerSpec {
  const spec = { name, fingerprint: "", secrets: [] };
  try {
    const parsed = v.safeParse(Written, given);
    if (!parsed.success)
      throw new Error(`${v.getDotPath(parsed.issues[0]) ?? "it"} must be ${parsed.issues[0].message}`);
    const entry = parsed.output;
    if (entry.disabled || entry.enabled === false)
      return { ...spec, address: { fault: "" }, skipped: "it is disabled" };
    const address = addressOf(entry, folder);
    const secrets = secretsOf(address);
    const never = [...(entry.excludeTools ?? []), ...(entry.disabledTools ?? [])];
    return {
      name,
      address,
      fingerprint: fingerprintOf(address, secrets),
      secrets,
      only: entry.includeTools ?? undefined,
      never,
    };
  } catch (error) {
    return { ...spec, address: { fault: `The entry of server ${name} cannot be used: ${(error as Error).message}.` } };
  }
}
