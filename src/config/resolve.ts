import type { FileEntry } from "./file.ts";
import { urlEntries } from "./redis-url.ts";
import { ConfigError } from "./setting.ts";
import { type Row, rowByKey, rows, type Section, type SettingKey, type Settings } from "./table.ts";

/** One place that calls can go to, with the settings that hold there. */
export type Environment = {
  name: string;
  settings: Settings;
  /** Where each setting that is not at its default came from. */
  sources: Partial<Record<SettingKey, string>>;
  /** Why a section cannot be used here, such as an unset `${NAME}`. A `general` fault stops every engine. */
  faults: Partial<Record<Section, string>>;
};

type Chosen = { value: unknown; source: string; fault?: string };

function parse(row: Row, entry: FileEntry): Chosen {
  if (entry.fault) return { value: row.default, source: entry.source, fault: entry.fault };
  try {
    return { value: row.parse(entry.written), source: entry.source };
  } catch (error) {
    // A URL may hold a password even where the setting takes none.
    const written = JSON.stringify(entry.written)
      .replace(/("(?:\w+:\/\/)?)[^"]*@/g, "$1***@")
      .replace(/\?[^"]+/g, "?***");
    const found = row.secret ? "" : `, found ${written.slice(0, 80)}`;
    throw new ConfigError(`${entry.source}: ${row.name}: ${(error as Error).message}${found}.`);
  }
}

/** The values of one rank. Repeats add up in a list, and must agree anywhere else. */
function parseRank(entries: FileEntry[]): Map<string, Chosen> {
  const rank = new Map<string, Chosen>();
  for (const entry of entries) {
    const row = rowByKey.get(entry.key) as Row;
    const chosen = parse(row, entry);
    const earlier = rank.get(entry.key);
    if (earlier && Array.isArray(earlier.value)) chosen.value = earlier.value.concat(chosen.value);
    else if (earlier && earlier.value !== chosen.value) {
      throw new ConfigError(`${row.name} is set twice, to different values: ${earlier.source} and ${entry.source}.`);
    }
    rank.set(entry.key, chosen);
  }
  return rank;
}

/** Merges ranks of entries, highest first, over the defaults. */
export function resolveEnvironment(name: string, ranksOfEntries: FileEntry[][], warnings: string[]): Environment {
  const ranks = ranksOfEntries.map(parseRank);
  const urlRank = ranks.findIndex((rank) => rank.has("redis.url"));
  const url = ranks[urlRank]?.get("redis.url");
  const urlParts = parseRank(url && !url.fault ? urlEntries(url.value as string, url.source) : []);
  ranks.splice(urlRank + 1, 0, urlParts);
  const choose = (key: string): Chosen | undefined => ranks.find((rank) => rank.has(key))?.get(key);

  // Seeds of a lower rank must not outrank an address.
  const rankOf = (key: string): number => ranks.findIndex((rank) => rank.has(key));
  if (url && rankOf("redis.nodes") > urlRank) for (const rank of ranks) rank.delete("redis.nodes");

  const urlHost = urlParts.get("redis.host")?.value;
  const seeds = (choose("redis.nodes")?.value ?? []) as string[];
  const goesToUrlHost = seeds.length
    ? seeds.every((seed) => seed.replace(/:\d+$/, "") === urlHost)
    : choose("redis.host")?.value === urlHost;
  if (!goesToUrlHost && urlParts.delete("redis.password")) {
    urlParts.delete("redis.username");
    warnings.push(`The password in the URL (${url?.source}) is not used, because another setting names another host.`);
  }

  const settings: Record<string, unknown> = {};
  const environment: Environment = { name, settings: settings as Settings, sources: {}, faults: {} };
  for (const row of rows) {
    const chosen = choose(row.key);
    settings[row.key] = chosen ? chosen.value : row.default;
    if (chosen) environment.sources[row.key] = chosen.source;
    if (chosen?.fault && row.role === "process") throw new ConfigError(chosen.fault);
    if (chosen?.fault) environment.faults[row.section] = chosen.fault;
  }
  checkTogether(environment);
  if (environment.settings["redis.key-prefix"].some((prefix) => prefix.endsWith("*"))) {
    warnings.push(
      `${environment.sources["redis.key-prefix"]}: a key prefix is no glob, so its last * is part of the name.`,
    );
  }
  return environment;
}

/** Settings that are each valid, but cannot mean what the user wanted together. */
function checkTogether({ settings, sources, faults }: Environment): void {
  if (faults.redis) return;
  if (settings["redis.database"] >= settings["redis.databases"]) {
    throw new ConfigError(
      `${sources["redis.database"]}: redis.database must be below redis.databases. Raise that too.`,
    );
  }
  const needsTls = (["redis.ssl-ca", "redis.ssl-cert", "redis.ssl-server-name"] as const).find((key) => sources[key]);
  if (needsTls && !sources["redis.ssl"]) {
    throw new ConfigError(
      `${sources[needsTls]}: ${needsTls} is set, but TLS is off. Set ssl to true or use rediss://.`,
    );
  }
}
