import { readFileSync } from "node:fs";
import { createSecureContext, type SecureContextOptions } from "node:tls";
import type { Environment } from "../../../config/resolve.ts";
import { ConfigError } from "../../../config/setting.ts";
import { asFailure } from "../../../core/failure.ts";

type PathKey = "ravendb.cert-path" | "ravendb.cert-key-path" | "ravendb.ca-path";

/** Reads an environment's certificates, and throws a ConfigError that says why they cannot work. */
export function loadCertificates({ name, settings, sources }: Environment): SecureContextOptions {
  function read(key: PathKey): Buffer | undefined {
    try {
      return settings[key] ? readFileSync(settings[key]) : undefined;
    } catch (error) {
      throw new ConfigError(`${sources[key]}: cannot read ${key}: ${asFailure(error).message}`);
    }
  }

  const certificate = read("ravendb.cert-path");
  if (!certificate) {
    const variable = { default: " (RAVENDB_DEV_CERT_PATH)", prod: " (RAVENDB_PROD_CERT_PATH)" }[name] ?? "";
    throw new ConfigError(
      `${sources["ravendb.urls"]}: an https URL needs a client certificate. Set ravendb.cert-path${variable}.`,
    );
  }
  const ca = read("ravendb.ca-path");
  if (ca && !ca.includes("-----BEGIN CERTIFICATE")) {
    throw new ConfigError(`${sources["ravendb.ca-path"]}: ravendb.ca-path holds no PEM certificate.`);
  }
  const isPem = certificate.includes("-----BEGIN ");
  const key = read("ravendb.cert-key-path") ?? certificate;
  if (isPem && !key.includes("PRIVATE KEY-----")) {
    throw new ConfigError(`${sources["ravendb.cert-path"]}: the certificate has no key. Set ravendb.cert-key-path.`);
  }

  const identity = isPem ? { cert: certificate, key } : { pfx: certificate };
  const options = { ...identity, ca, passphrase: settings["ravendb.cert-password"] };
  try {
    createSecureContext(options);
  } catch (error) {
    throw new ConfigError(
      `${sources["ravendb.cert-path"]}: cannot open the certificate (${asFailure(error).message}). ` +
        "Check the file and ravendb.cert-password.",
    );
  }
  return options;
}
