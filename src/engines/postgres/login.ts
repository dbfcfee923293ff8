import { getCACertificates, type ConnectionOptions as TlsOptions } from "node:tls";
import { type ConnectionOptions, parse } from "pg-connection-string";
import type { Settings } from "../../config/table.ts";
import { SSL_MODES } from "../../config/tables/postgres.ts";
import { asFailure, Failure } from "../../core/failure.ts";
import type { Address } from "./dialect.ts";

/** Where the connection string points, and how to log in there. */
export type Login = Address & {
  user: string;
  password: string;
  database: string;
  options: string;
  tls: boolean | TlsOptions;
  /** libpq's `prefer`: go on without TLS if the server has none. */
  tlsOptional: boolean;
};

/** As in libpq, what the connection string says outranks the variables. */
function withTlsSettings(query: string, settings: Settings): URLSearchParams {
  const given = new URLSearchParams(query);
  for (const name of ["sslrootcert", "sslcert", "sslkey"] as const) {
    if (!given.has(name) && settings[`postgres.${name}`]) given.set(name, settings[`postgres.${name}`]);
  }
  const usesSystem = given.get("sslrootcert") === "system";
  if (!given.has("sslmode") && !given.has("ssl")) {
    given.set("sslmode", settings["postgres.sslmode"] || (usesSystem ? "verify-full" : "prefer"));
  }
  const mode = given.get("sslmode") ?? "verify-full";
  if (!SSL_MODES.includes(mode)) throw new Error(`sslmode must be one of ${SSL_MODES.join(", ")}.`);
  if (mode === "disable") for (const name of ["sslrootcert", "sslcert", "sslkey"]) given.delete(name);
  // Anyone can get a certificate from a public authority, so only the host name proves anything.
  else if (usesSystem && mode !== "verify-full") throw new Error("sslrootcert=system needs sslmode=verify-full.");
  return given;
}

function parseUrl(url: string, settings: Settings): ConnectionOptions {
  // Given a space or a stray %, the parser would encode the whole string again, escapes and all.
  const [base = "", ...query] = url.replace(/ |%(?![\da-f]{2})/gi, encodeURIComponent).split("?");
  const given = withTlsSettings(query.join("?"), settings);
  const usesSystem = given.get("sslrootcert") === "system";
  if (usesSystem) given.delete("sslrootcert");
  const parts = parse(`${base}?${given}`, { useLibpqCompat: !given.has("uselibpqcompat") });
  if (usesSystem) {
    parts.ssl = {
      ...(typeof parts.ssl === "object" && parts.ssl),
      ca: [...getCACertificates("system"), ...getCACertificates()].join("\n"),
    };
  }
  // The parser leaves the escapes of # / ? and the like in the name.
  return { ...parts, database: given.get("dbname") || decodeURIComponent(base.split("/").slice(3).join("/")) };
}

export function readLogin(settings: Settings): Login {
  const url = settings["postgres.database-url"];
  const fix = "The operator must correct postgres.database-url (DATABASE_URI) and restart.";
  if (!url) throw new Failure("unavailable", "This environment has no Postgres connection string.", fix);
  let parts: ConnectionOptions;
  try {
    parts = parseUrl(url, settings);
  } catch (error) {
    throw new Failure("unavailable", `The connection string cannot be used: ${asFailure(error).message}`, fix);
  }
  const host = parts.host || "localhost";
  const user = parts.user || "postgres";
  const tlsOptional = parts.sslmode === "prefer" || parts.sslmode === "allow";
  const given = typeof parts.ssl === "object" ? { ...parts.ssl, cert: parts.ssl.cert ?? undefined } : undefined;
  // `ssl=no-verify` is pg's own spelling.
  const isUnverified = tlsOptional || parts.ssl === "no-verify";
  const tls = isUnverified ? { ...given, rejectUnauthorized: false } : (given ?? Boolean(parts.ssl));
  return {
    host,
    port: Number(parts.port || 5432),
    user,
    password: parts.password || settings["postgres.password"],
    database: parts.database || user,
    options: parts.options?.trim() ?? "",
    tls: host.startsWith("/") ? false : tls,
    tlsOptional,
  };
}
