import { outsideEntry } from "./placeholder.ts";
import { isMisspelling } from "./quoting.ts";
import { REDIS_CLI_FLAGS } from "./redis-cli.ts";
import { ConfigError, isBooleanWord, type SettingEntry } from "./setting.ts";
import { kebabCase, nearest, rowOf, rows, type SettingRow } from "./table.ts";
import { ENTRA_ID_ADVICE } from "./tables/redis.ts";

/** Flags that belong to a command, not to the settings. */
export type CommandFlags = Record<string, "boolean" | "string">;
export type CommandLine = {
  positionals: string[];
  options: Record<string, string | true>;
  entries: SettingEntry[];
  warnings: string[];
};

/** A flag with its value after = or, as in a client's `"--url redis://host"`, after a blank. */
const FLAG = /^\s*(--?[^\s=]+)(?:=(.*)|\s+(\S.*?)\s*|\s*)$/s;

const rowOfFlag = (name: string): SettingRow | undefined => rows.find((row) => row.flags.includes(name));

function unknownFlag(flag: string, position: number, commandFlags: CommandFlags): ConfigError {
  const name = flag.replace(/^-+/, "");
  if (name.startsWith("entraid")) return new ConfigError(ENTRA_ID_ADVICE);
  const meant = nearest(name, [...Object.keys(commandFlags), ...rows.flatMap((row) => row.flags)]);
  const which = flag.startsWith("--") && isMisspelling(name, meant) ? flag : `in argument ${position}`;
  return new ConfigError(`Unknown flag ${which}. Did you mean --${meant}?`);
}

/** Several flags that were pasted as one argument would pass for one value, and a guard among them would be lost. */
function holdsFlag(value: string, isAfterBlank: boolean): boolean {
  const names = [...` ${value}`.matchAll(/\s--([\w-]+)/g)].map(([, name = ""]) => kebabCase(name));
  return names.some((name) => isAfterBlank || rowOfFlag(name)?.role === "guard");
}

/** `fixed` is the value of a flag that takes none, as `--insecure` stands for `--ssl-verify=false`. */
type KnownFlag = { name: string; row?: SettingRow; isSwitch: boolean; fixed?: string };

function lookUp(flag: string, commandFlags: CommandFlags): KnownFlag | undefined {
  const { key, value } = REDIS_CLI_FLAGS.get(flag) ?? {};
  const name = key ? rowOf(key).flags[0] : flag.startsWith("--") && kebabCase(flag.slice(2));
  if (!name) return undefined;
  const row = rowOfFlag(name);
  if (row) return { name, row, isSwitch: row.kind === "boolean", fixed: value === "false" ? value : undefined };
  return Object.hasOwn(commandFlags, name) ? { name, isSwitch: commandFlags[name] === "boolean" } : undefined;
}

function isValueOf({ name, row, isSwitch, fixed }: KnownFlag, next: string | undefined): boolean {
  // Otherwise `--key-prefix --read-only` would swallow the second flag.
  if (next === undefined || next.startsWith("--")) return false;
  return !isSwitch || (row !== undefined && !fixed && (isBooleanWord(next) || name === "ssl-cert-reqs"));
}

export function parseCommandLine(args: string[], commandFlags: CommandFlags): CommandLine {
  const line: CommandLine = { positionals: [], options: {}, entries: [], warnings: [] };
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] ?? "";
    if (arg === "--") return { ...line, positionals: [...line.positionals, ...args.slice(at + 1)] };
    // With a host after it, -h is redis-cli's flag.
    const isHelp = arg === "-h" && (args[at + 1] ?? "-").startsWith("-");
    const [, flag, afterEquals, afterBlank] = FLAG.exec(isHelp ? "--help" : arg) ?? [];
    if (flag === undefined) line.positionals.push(arg);
    if (flag === undefined || REDIS_CLI_FLAGS.get(arg)?.value === "") continue;

    const known = lookUp(flag, commandFlags);
    if (!known) throw unknownFlag(flag, at + 1, commandFlags);
    const { name, row, isSwitch, fixed } = known;
    const value = afterEquals ?? afterBlank ?? (isValueOf(known, args[at + 1]) ? args[++at] : undefined);
    if (value === undefined && !isSwitch) throw new ConfigError(`--${name} needs a value.`);
    if (value !== undefined && isSwitch && (fixed || !row)) throw new ConfigError(`${flag} takes no value.`);
    if (value !== undefined && holdsFlag(value, afterBlank !== undefined)) {
      throw new ConfigError(`--${name}: its value holds another flag. Give each flag as an argument of its own.`);
    }
    if (row) line.entries.push(...outsideEntry(row, value ?? fixed ?? "true", `--${name}`, line.warnings));
    else line.options[name] = value ?? true;
  }
  return line;
}
