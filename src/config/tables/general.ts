import { boolean, choice, list, number, type Setting, single, size, text, type WrittenValue } from "../setting.ts";
import { laterWins, offWins, onWins } from "../stricter.ts";

export const ENGINE_NAMES = ["redis", "postgres", "ravendb"] as const;
export type EngineName = (typeof ENGINE_NAMES)[number];
const MASK_LEVELS = ["off", "secrets", "personal"] as const;
export type LogLevel = "DEBUG" | "INFO" | "WARN" | "ERROR";

/** Takes Python's level names and numbers too, which the official Redis server uses. */
function parseLogLevel(written: WrittenValue): LogLevel {
  const word = single(written).trim().toUpperCase();
  if (/^(DEBUG|TRACE|NOTSET|1?\d)$/.test(word)) return "DEBUG";
  if (/^(INFO|2\d)$/.test(word)) return "INFO";
  if (/^(WARN|WARNING|3\d)$/.test(word)) return "WARN";
  if (/^(ERROR|CRITICAL|FATAL|[4-9]\d)$/.test(word)) return "ERROR";
  throw new Error("expected ERROR, WARN, INFO or DEBUG");
}

function checkEngine(name: string): void {
  if (!ENGINE_NAMES.some((each) => each === name)) throw new Error(`expected any of ${ENGINE_NAMES.join(", ")}`);
}

const logLevel: Setting<LogLevel> = {
  kind: "text",
  default: "INFO",
  parse: parseLogLevel,
  role: "process",
  variables: ["LOG_LEVEL", "MCP_REDIS_LOG_LEVEL"],
  help: "What is logged on stderr: ERROR, WARN, INFO or DEBUG.",
};

/** Settings that hold for every engine. Those under `redis` may also stand at the top level. */
export const general = {
  "read-only": boolean(false, {
    role: "guard",
    stricter: onWins,
    name: "redis.read-only",
    variables: ["REDIS_READ_ONLY"],
    help: "Refuse every write and hide the write tools. Cannot be unlocked.",
  }),
  production: boolean(false, {
    role: "guard",
    stricter: onWins,
    notInherited: true,
    name: "redis.production",
    variables: ["REDIS_PRODUCTION"],
    help: "Read-only until use_connection unlocks it; then every write needs a confirmed preview.",
  }),
  "confirm-all-writes": boolean(false, {
    role: "guard",
    stricter: onWins,
    name: "redis.confirm-all-writes",
    variables: ["REDIS_CONFIRM_ALL_WRITES"],
    help: "Every write needs a confirmed preview, even one that can be undone.",
  }),
  "max-reply-bytes": size(20_000, 2_000, 4_000_000, {
    role: "limit",
    name: "redis.max-reply-bytes",
    variables: ["REDIS_MAX_REPLY_BYTES"],
    help: "Largest tool result, in bytes.",
  }),
  "confirmation-ttl-seconds": number(300, 1, 86_400, {
    role: "limit",
    variables: ["REDIS_CONFIRMATION_TTL_SECONDS", "RAVENDB_APPROVAL_TTL_SECONDS"],
    help: "How long a confirmation token works.",
  }),
  mask: choice("secrets", MASK_LEVELS, {
    role: "guard",
    stricter: laterWins(MASK_LEVELS),
    keys: ["redis.mask"],
    variables: ["REDIS_MASK"],
    help: "What results hide: secrets, personal (also e-mail addresses and phone numbers) or off.",
  }),
  "allow-reveal": boolean(true, {
    role: "guard",
    stricter: offWins,
    keys: ["redis.allow-reveal"],
    variables: ["REDIS_ALLOW_REVEAL"],
    help: "Offer reveal_secret, which shows the text behind one mask.",
  }),
  "state-dir": text("", {
    role: "process",
    path: true,
    keys: ["redis.state-dir"],
    variables: ["REDIS_STATE_DIR"],
    help: "Folder for undo records, jobs and history. Default: mcp-redis in the system's folder for such files.",
  }),
  "undo.keep-days": number(7, 0, 3_650, {
    role: "process",
    keys: ["redis.undo.keep-days"],
    variables: ["REDIS_UNDO_KEEP_DAYS"],
    help: "Days that an undo record is kept. With 0 none is stored, and every write that could lose data asks first.",
  }),
  "undo.max-bytes": size(2_000_000_000, 0, Number.MAX_SAFE_INTEGER, {
    role: "process",
    keys: ["redis.undo.max-bytes"],
    variables: ["REDIS_UNDO_MAX_BYTES"],
    help: "Most bytes of undo records on disk, or a size such as 2GB. Beyond it, a write that could lose data asks first.",
  }),
  engines: list(
    {
      role: "process",
      variables: ["REDIS_ENGINES", "ENGINES"],
      help: "Engines to serve: redis, postgres, ravendb. Default: redis, plus each that has a section in redis.yml.",
    },
    checkEngine,
  ),
  environment: text("default", {
    role: "process",
    variables: ["REDIS_ENVIRONMENT", "RAVENDB_DEFAULT_ENV"],
    help: "The environment that a client starts in.",
  }),
  "log.level": logLevel,
  "log.audit-file": text("", {
    role: "process",
    path: true,
    flags: ["audit-file", "log-audit-file"],
    help: "File that audit lines are appended to. Default: stderr.",
  }),
};
