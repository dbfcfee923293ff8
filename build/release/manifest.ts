import { description, license, name, version } from "../../package.json";
import { rowOf, type SettingKey, type SettingRow } from "../../src/config/table.ts";
import type { Target } from "./targets.ts";

/** What the installation form asks for. The settings file reaches the rest. */
const ASKED: SettingKey[] = [
  "redis.url",
  "redis.host",
  "redis.port",
  "redis.username",
  "redis.password",
  "redis.database",
  "redis.ssl",
  "redis.ssl-ca",
  "redis.key-prefix",
  "read-only",
  "production",
  "confirm-all-writes",
];

/** Some installers drop file modes when they unzip. `command -p` finds chmod whatever PATH holds. */
const RESTORE_MODE_AND_RUN = '[ -x "$0" ] || command -p chmod u+x "$0"; exec "$0"';

type Field = { variable: string; type: "string" | "file"; title: string; description: string; sensitive?: boolean };

/**
 * Every field is text that starts blank, which means unset. A checkbox or a number always has a value, and as a
 * variable that would outrank the URL and the settings file: an untouched box would turn TLS or read-only off.
 */
function fieldOf(row: SettingRow): Field {
  const words = row.name.replace(/^redis\./, "").replaceAll("-", " ");
  const form = row.kind === "boolean" ? " Type true or false." : "";
  const fallback = String(row.default) === "" ? "" : ` Default: ${row.default}.`;
  return {
    variable: row.variables[0] as string,
    type: row.path ? "file" : "string",
    title: words.replace(/\b(url|ssl|ca)\b|^./g, (letters) => letters.toUpperCase()),
    description: row.help + form + fallback,
    sensitive: row.secret,
  };
}

/** The manifest of an MCP Bundle. */
export function bundleManifest({ platform, executable }: Target): object {
  const fields: Field[] = [
    ...ASKED.map((key) => fieldOf(rowOf(key))),
    {
      variable: "REDIS_CONFIG_FILE",
      type: "file",
      title: "Settings file",
      description: "A redis.yml, for every other setting. The fields above win over it.",
    },
  ];
  const binary = `\${__dirname}\${/}${executable}`;
  const start =
    platform === "win32"
      ? { command: binary, args: [] }
      : { command: "/bin/sh", args: ["-c", RESTORE_MODE_AND_RUN, binary] };
  const env = fields.map(({ variable }) => [variable, `\${user_config.${variable.toLowerCase()}}`]);
  // Without a default, a client passes on the placeholder of a field that was left blank.
  const form = fields.map(({ variable, ...field }) => [
    variable.toLowerCase(),
    { ...field, required: false, default: "" },
  ]);
  return {
    manifest_version: "0.3",
    name,
    display_name: "Redis",
    version,
    description,
    author: { name: "The mcp-redis authors" },
    license,
    server: { type: "binary", entry_point: executable, mcp_config: { ...start, env: Object.fromEntries(env) } },
    tools_generated: true,
    compatibility: { platforms: [platform] },
    user_config: Object.fromEntries(form),
  };
}
