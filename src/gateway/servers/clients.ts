import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { isRecord } from "../../core/arguments.ts";
import type { Reply } from "../../core/tool.ts";
import { objectAt, parseDocument, readText } from "./document.ts";
import type { VariableSyntax } from "./variables.ts";

/** One list of servers in a client's file, and how that client reads it. */
export type ServerList = {
  entries: Reply;
  syntax: VariableSyntax;
  /** The unit of an entry's `timeout`. */
  timeoutUnitMs?: number;
};

/** Where a servers file lies. */
export type Location = {
  folder: string;
  workspace: string;
  /** A project's servers run in its folder. The others run wherever the client, or the gateway, does. */
  isProject: boolean;
};

const CLIENT_FOLDER = /^\.(vscode|cursor|roo|gemini|codex|zed|github|opencode)$/;
const OPENCODE_FILE = /^opencode\.jsonc?$/;
/** What `gemini mcp disable` writes. */
const GEMINI_SWITCHES = "mcp-server-enablement.json";
const CLAUDE_FILE = /^\.(mcp|claude)\.json$/;

export function locationOf(folder: string, file: string): Location {
  const isInClientFolder = CLIENT_FOLDER.test(basename(folder));
  const workspace = isInClientFolder ? dirname(folder) : folder;
  const isAtRoot = file === ".mcp.json" || (OPENCODE_FILE.test(file) && basename(folder) !== "opencode");
  return { folder, workspace, isProject: (isInClientFolder || isAtRoot) && workspace !== homedir() };
}

/** `~/.claude.json` has a section for each project. That of the working directory holds. */
function claudeProject(root: Reply, folder = process.cwd()): Reply {
  const project = objectAt(root, "projects")[folder.replaceAll("\\", "/")];
  if (isRecord(project)) return project;
  return folder === dirname(folder) ? {} : claudeProject(root, dirname(folder));
}

function isEntry(value: unknown): boolean {
  return isRecord(value) && ("command" in value || "url" in value);
}

/** A later list's entry replaces an earlier one of the same name. */
export function serverListsOf(root: Reply, folder: string, file: string): ServerList[] {
  const mcp = objectAt(root, "mcp");
  const isOpenCode = OPENCODE_FILE.test(file) || (!isRecord(mcp.servers) && Object.values(mcp).some(isEntry));
  const isGemini = basename(folder) === ".gemini" || file === "settings.json" || "allowed" in mcp || "excluded" in mcp;
  const isCopilot =
    file === "mcp-config.json" ||
    Object.values(objectAt(root, "mcpServers")).some((entry) => Array.isArray(objectAt(entry).tools));
  const lists: [unknown, Omit<ServerList, "entries">][] = [
    [root.mcpServers, { syntax: isGemini || isCopilot ? "shell" : "braces" }],
    [claudeProject(root).mcpServers, { syntax: "braces" }],
    [root.servers, { syntax: "braces" }],
    [isOpenCode ? (mcp.servers ?? root.mcp) : mcp.servers, { syntax: isOpenCode ? "opencode" : "braces" }],
    [root.mcp_servers, { syntax: "none" }],
    [root.context_servers, { syntax: "none", timeoutUnitMs: 1000 }],
  ];
  const found = lists.flatMap(([entries, reading]) => (isRecord(entries) ? [{ entries, ...reading }] : []));
  // Copilot and Claude Code's plugins also take the entries with nothing around them.
  const isBare = found.length === 0 && Object.keys(root).length > 0 && Object.values(root).every(isEntry);
  return isBare ? [{ entries: root, syntax: "braces" }] : found;
}

/** Where Claude Code, Copilot and Gemini keep what restricts the servers of this file. */
function settingsFilesOf(folder: string, file: string): string[] {
  const homeFile = (path: string): string => join(homedir(), path);
  if (basename(folder) === ".gemini")
    return [homeFile(".gemini/settings.json"), homeFile(`.gemini/${GEMINI_SWITCHES}`)];
  if (file === "mcp-config.json") return [join(folder, "settings.json")];
  const beside = [".claude/settings.json", ".claude/settings.local.json", ".github/copilot/settings.json"];
  return CLAUDE_FILE.test(file) ? [homeFile(".claude/settings.json"), ...beside.map((path) => join(folder, path))] : [];
}

function readSettings(path: string): Reply {
  const settings = parseDocument(readText(path).trim() || "{}", path);
  if (basename(path) !== GEMINI_SWITCHES) return settings;
  return { disabledMcpServers: Object.keys(settings).filter((name) => objectAt(settings, name).enabled === false) };
}

/** The objects that may restrict a file's servers. */
export function restrictingSettings(root: Reply, folder: string, file: string): Reply[] {
  return [root, claudeProject(root), ...settingsFilesOf(folder, file).filter(existsSync).map(readSettings)];
}
