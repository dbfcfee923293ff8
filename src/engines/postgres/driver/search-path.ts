import { quoteName } from "../quote.ts";

const SCHEMA = /"((?:[^"]|"")*)"|[^\s,]+/g;

/**
 * A role's search_path as a list for SET. Left out, pg_catalog is searched first, and yet new objects do not go there.
 */
export function withCatalogFirst(setting: string): string {
  const schemas = [...setting.matchAll(SCHEMA)]
    .map(([bare, quoted]) => quoted?.replaceAll('""', '"') ?? bare.replace(/[A-Z]/g, (letter) => letter.toLowerCase()))
    .filter((schema) => !["", "pg_catalog", "pg_temp"].includes(schema));
  return schemas.map(quoteName).join(", ") || "''";
}
