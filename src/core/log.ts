import { openSync, writeSync } from "node:fs";
import type { Config } from "../config/load.ts";
import { secretsIn } from "../config/resolve.ts";
import { ConfigError, messageOf } from "../config/setting.ts";
import type { LogLevel } from "../config/tables/general.ts";
import { createRedactor, type Redactor } from "./redact.ts";

export type Log = Redactor & {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  /** One JSON line, written at every log level. */
  audit(fields: Record<string, unknown>): void;
};

const LEVELS: LogLevel[] = ["DEBUG", "INFO", "WARN", "ERROR"];

function toStderr(line: string): void {
  process.stderr.write(line);
}

function openAuditFile(path: string): (line: string) => void {
  let file: number;
  try {
    file = openSync(path, "a", 0o600);
  } catch (error) {
    throw new ConfigError(`Cannot open the audit file: ${messageOf(error)}`);
  }
  return (line) => {
    try {
      writeSync(file, line);
    } catch (error) {
      // The write that this line records has happened, so a full disk must not fail the call or lose the line.
      toStderr(`Cannot write to the audit file: ${messageOf(error)}\n${line}`);
    }
  };
}

export function createLog(config: Config, level: LogLevel = config.settings["log.level"]): Log {
  const redactor = createRedactor();
  for (const secret of config.environments.flatMap(secretsIn)) redactor.hide(secret);
  const auditFile = config.settings["log.audit-file"];
  const writeAudit = auditFile ? openAuditFile(auditFile) : toStderr;
  const logger =
    (name: LogLevel): Log["info"] =>
    (message) => {
      if (LEVELS.indexOf(name) < LEVELS.indexOf(level)) return;
      toStderr(`${new Date().toISOString()} ${name} ${redactor.redact(message).replace(/[\r\n]+/g, " ")}\n`);
    };
  return {
    ...redactor,
    debug: logger("DEBUG"),
    info: logger("INFO"),
    warn: logger("WARN"),
    error: logger("ERROR"),
    audit: (fields) => writeAudit(`${JSON.stringify({ time: new Date().toISOString(), ...fields })}\n`),
  };
}
