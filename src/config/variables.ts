import { distance } from "fastest-levenshtein";
import { outsideEntry, type Variables } from "./placeholder.ts";
import { ConfigError, type SettingEntry } from "./setting.ts";
import { rowOf, rows, type SettingRow } from "./table.ts";
import { ENTRA_ID_ADVICE } from "./tables/redis.ts";

export type { Variables };

/** For a service named redis, Kubernetes and Docker links put `tcp://ADDRESS:PORT` into REDIS_PORT. */
const SERVICE_LINK = /^tcp:\/\/(.+):(\d+)$/;
/** Two slips in a shorter name would take in other programs' variables, as REDIS_PASS is to REDIS_MASK. */
const LONG_NAME_CHARS = 13;

/** Of several names for one setting the first that is set wins; for a list they add up. */
export function variableEntries(wanted: SettingRow[], variables: Variables, warnings: string[]): SettingEntry[] {
  return wanted.flatMap((row) => {
    const entries = row.variables.flatMap((name) => {
      const value = variables[name];
      const isLink = row.key === "redis.port" && SERVICE_LINK.test(value ?? "");
      return value === undefined || isLink ? [] : outsideEntry(row, value, name, warnings);
    });
    return row.kind === "list" ? entries : entries.slice(0, 1);
  });
}

export function prodEntries(wanted: SettingRow[], variables: Variables, warnings: string[]): SettingEntry[] {
  return wanted.flatMap((row) =>
    row.prodVariable ? outsideEntry(row, variables[row.prodVariable] ?? "", row.prodVariable, warnings) : [],
  );
}

/**
 * What other programs' variables add to `given`, which is all that our own names say. They may describe another
 * server, so they give an address only where there is none, and never outrank anything.
 */
export function borrowedEntries(given: SettingEntry[], variables: Variables, warnings: string[]): SettingEntry[] {
  const written = (key: string): unknown => given.find((entry) => entry.key === key)?.written;
  const read = (row: SettingRow, names: string[]): SettingEntry[] =>
    variableEntries([{ ...row, variables: names }], variables, warnings);
  const [link = "", linkHost, linkPort = ""] = SERVICE_LINK.exec(variables.REDIS_PORT ?? "") ?? [];
  const isAddress = ({ key }: SettingEntry): boolean => ["redis.url", "redis.host", "redis.nodes"].includes(key);
  const entries: SettingEntry[] = [];

  if (!given.some(isAddress)) {
    const valkey = rows
      .filter((row) => row.section === "redis" && (row.role === "address" || row.role === "credential"))
      .flatMap((row) => read(row, [...row.variables, ...(row.borrowedVariables ?? [])].map(valkeyName)))
      .filter((entry) => !SERVICE_LINK.test(String(entry.written)) || entry.key === "redis.url");
    const url = read(rowOf("redis.url"), ["REDIS_TLS_URL", "REDIS_URI"]);
    if (url.length === 0 && valkey.length > 0) return [...valkey, ...borrowedCredentials([...given, ...valkey])];
    entries.push(...url);
    if (link && url.length === 0) entries.push({ key: "redis.url", written: link, source: "REDIS_PORT" });
  } else if (link && (written("redis.host") === linkHost || /^redis(\.|$)/.test(String(written("redis.host"))))) {
    entries.push({ key: "redis.port", written: linkPort, source: "REDIS_PORT" });
  }
  return [...entries, ...borrowedCredentials(given)];

  function borrowedCredentials(known: SettingEntry[]): SettingEntry[] {
    return rows
      .filter((row) => row.borrowedVariables && !known.some((entry) => entry.key === row.key))
      .filter((row) => !(row.secret && written("redis.password-command")))
      .flatMap((row) => read(row, row.borrowedVariables ?? []));
  }
}

function valkeyName(name: string): string {
  return name.replace(/^REDIS/, "VALKEY");
}

function isNearMiss(name: string, guard: string): boolean {
  const [plain = "", wanted = ""] = [name, guard].map((each) =>
    each
      .toUpperCase()
      .replace("VALKEY", "REDIS")
      .replace(/MCP|[_-]/g, ""),
  );
  if (guard.length < LONG_NAME_CHARS) return plain.startsWith(wanted) && plain.length <= wanted.length + 3;
  return plain === wanted || distance(name.toUpperCase(), guard) <= 2;
}

/** Other programs own many REDIS_ variables, so only a near miss of a guard's name is taken for a typo. */
export function refuseMisspeltGuards(variables: Variables): void {
  const names = Object.keys(variables).filter(
    (name) => /^(MCP_)?(REDIS|VALKEY|RAVENDB)/i.test(name) && variables[name],
  );
  for (const name of names.filter((each) => !rows.some((row) => row.variables.includes(each)))) {
    if (name.startsWith("REDIS_ENTRAID_")) throw new ConfigError(`${name}: ${ENTRA_ID_ADVICE}`);
    const guards = rows.filter((row) => row.role === "guard").flatMap((row) => row.variables);
    const meant = guards.find((guard) => isNearMiss(name, guard));
    // Windows finds a variable in any case, so there a lower-case name is no typo.
    if (meant && variables[meant] === undefined)
      throw new ConfigError(`Unknown variable ${name}. Did you mean ${meant}?`);
  }
}
