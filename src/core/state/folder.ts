import { homedir } from "node:os";
import { join } from "node:path";
import type { Settings } from "../../config/table.ts";

function systemFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_STATE_HOME) return XDG_STATE_HOME;
  if (process.platform === "win32") return LOCALAPPDATA || join(homedir(), "AppData", "Local");
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/state");
}

function stateFolder(settings: Settings): string {
  return settings["state-dir"] || join(systemFolder(), "mcp-redis");
}

export function statePath(settings: Settings): string {
  return join(stateFolder(settings), "state.db");
}
