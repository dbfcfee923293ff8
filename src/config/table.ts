import { closest } from "fastest-levenshtein";
import type { Setting } from "./setting.ts";
import { gateway } from "./tables/gateway.ts";
import { general } from "./tables/general.ts";
import { http } from "./tables/http.ts";
import { postgres } from "./tables/postgres.ts";
import { ravendb } from "./tables/ravendb.ts";
import { redis } from "./tables/redis.ts";

const sections = { redis, general, http, postgres, ravendb, gateway };
type Table = typeof redis & typeof general & typeof http & typeof postgres & typeof ravendb & typeof gateway;

export type Section = keyof typeof sections;
export type SettingKey = keyof Table;
export type Settings = { readonly [Key in SettingKey]: Table[Key]["default"] };

/** A setting with every name that it goes by. */
export type Row = Setting<unknown> & {
  key: SettingKey;
  /** The key that users read in `check`, messages and the docs. */
  name: string;
  section: Section;
  keys: string[];
  variables: string[];
  flags: string[];
};

export const rows: Row[] = Object.entries(sections).flatMap(([section, table]) =>
  Object.entries<Setting<unknown>>(table).map(([key, setting]) => ({
    ...setting,
    key: key as SettingKey,
    name: setting.name ?? key,
    section: section as Section,
    keys: [...new Set([setting.name ?? key, key, ...(setting.keys ?? [])])],
    variables: setting.variables ?? [key.toUpperCase().replace(/[.-]/g, "_")],
    flags: setting.flags ?? [key.replace(/^redis\./, "").replaceAll(".", "-")],
  })),
);

export const rowByKey: Map<string, Row> = new Map(rows.flatMap((row) => row.keys.map((key) => [key, row])));

export function nearest(name: string, valid: string[]): string {
  return closest(name.slice(0, 100).toLowerCase(), valid);
}
