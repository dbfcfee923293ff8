// Writes the reference pages from the tool objects and the settings table.
import { join } from "node:path";
import { loadEngines } from "../src/cli/engines.ts";
import { parseCommandLine } from "../src/config/flags.ts";
import { loadConfig } from "../src/config/load.ts";
import { rows, type Section, type SettingRow } from "../src/config/table.ts";
import { ENGINE_NAMES } from "../src/config/tables/general.ts";
import { isSafeToAllow, listTool } from "../src/core/listing.ts";
import { createLog } from "../src/core/log.ts";
import { createRunner } from "../src/core/runner.ts";
import type { Tool } from "../src/core/tool.ts";
import { ROOT } from "./compile.ts";

type Property = { type: string; description?: string; enum?: string[]; items?: Property; properties?: object };

const NOTICE = "<!-- Written by `bun run docs`. Change the source, not this page. -->";
const TITLES: Record<Section, string> = {
  redis: "Redis",
  general: "Every engine",
  http: "HTTP",
  postgres: "Postgres",
  ravendb: "RavenDB",
  gateway: "Gateway",
};
/** With these, every tool is listed. Nothing connects. */
const EVERYTHING_ON = [
  ...["--engines", ENGINE_NAMES.join(), "--access-mode", "unrestricted"],
  ...["--database-url", "postgres://localhost/app", "--admin-url", "http://localhost"],
];

function table(head: string[], body: string[][]): string {
  const escaped = body.map((cells) => cells.map((cell) => cell.replaceAll("|", "\\|")));
  return [head, head.map(() => "---"), ...escaped].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Keeps Markdown from reading a glob as emphasis. */
function prose(text: string): string {
  return text.replace(/[*<\\]/g, "\\$&");
}

function typeOf({ type, enum: choices, items, properties }: Property): string {
  if (choices) return choices.map((choice) => `\`${choice}\``).join(", ");
  if (items) return `list of ${typeOf(items)}`;
  return properties ? `\`{${Object.keys(properties).join(", ")}}\`` : type;
}

function toolSection(tool: Tool): string {
  const { properties = {}, required = [] } = listTool(tool).inputSchema as {
    properties?: Record<string, Property>;
    required?: string[];
  };
  const effect = isSafeToAllow(tool) ? "Only reads." : "Approve each call.";
  const lines = Object.entries(properties).map(([name, property]) => {
    const kind = `${typeOf(property)}${required.includes(name) ? ", required" : ""}`;
    return `- \`${name}\` (${kind})${property.description ? `: ${prose(property.description)}` : ""}`;
  });
  return [`### ${tool.name}`, `${prose(tool.description)} *${effect}*`, lines.join("\n")].filter(Boolean).join("\n\n");
}

async function toolsPage(): Promise<string> {
  const line = parseCommandLine([...EVERYTHING_ON, "--config", join(ROOT, "redis.yml")], { config: "string" });
  const config = await loadConfig(line, { RAVENDB_DEV_URLS: "http://localhost" });
  const engines = await loadEngines(config);
  const shared = createRunner(config, engines, createLog(config)).tools.filter((tool) =>
    engines.every((engine) => !engine.tools.includes(tool)),
  );
  const groups = engines
    .map(({ name, tools }): [Section, Tool[]] => [name, tools])
    .toSpliced(1, 0, ["general", shared]);
  const sections = groups.flatMap(([section, tools]) => [`## ${TITLES[section]}`, ...tools.map(toolSection)]);
  const intro =
    "[Results](results.md) describes what the tools return, and [the gateway](gateway.md) has its own three.";
  return ["# Tools", NOTICE, intro, ...sections].join("\n\n");
}

function settingRow(row: SettingRow): string[] {
  const names = (all: string[], prefix = ""): string => all.map((name) => `\`${prefix}${name}\``).join(" ");
  const variables = [...row.variables, ...(row.prodVariable ? [row.prodVariable] : [])];
  const fallback = String(row.default) === "" ? "" : `\`${row.default}\``;
  return [names(row.keys), names(variables), names(row.flags, "--"), fallback, prose(row.help)];
}

function settingsPage(): string {
  const head = ["In `redis.yml`", "Variable", "Flag", "Default", "Meaning"];
  const sections = [...Map.groupBy(rows, (row) => row.section)].flatMap(([section, members]) => [
    `## ${TITLES[section]}`,
    table(head, members.map(settingRow)),
  ]);
  const intro = "[Connecting](connecting.md) explains where settings are read from, and which wins.";
  return ["# Settings", NOTICE, intro, ...sections].join("\n\n");
}

/** By path from the root. */
export async function generatedPages(): Promise<Record<string, string>> {
  return { "docs/tools.md": `${await toolsPage()}\n`, "docs/settings.md": `${settingsPage()}\n` };
}

if (import.meta.main) {
  for (const [path, text] of Object.entries(await generatedPages())) await Bun.write(join(ROOT, path), text);
}
