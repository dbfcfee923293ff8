import { readFileSync, readlinkSync } from "node:fs";
import { isCompiled } from "../../config/locate.ts";
import type { ServerSpec } from "./entry.ts";

/** Set for every child, so that a gateway behind a wrapper script knows where it stands. */
export const CHILD_MARK = "MCP_REDIS_UNDER_GATEWAY";
export const NESTED_MESSAGE = "A gateway does not run under another gateway.";
const MAX_ANCESTORS = 64;

/** Whether an entry plainly runs this program's gateway or indexer. */
export function startsGateway(address: ServerSpec["address"]): boolean {
  if (!("command" in address)) return false;
  const words = [address.command, ...address.args];
  const self = isCompiled ? process.execPath : Bun.main;
  const at = words.findIndex((word) => word === self || /(^|[\\/])mcp-redis(\.exe|@[\w.]+)?$/.test(word));
  return at !== -1 && ["gateway", "index"].includes(words[at + 1] ?? "");
}

function lookAt(pid: number): { parent: number; program: string } {
  if (process.platform === "linux") {
    const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
    return { parent, program: readlinkSync(`/proc/${pid}/exe`) };
  }
  const line = String(Bun.spawnSync(["/bin/ps", "-o", "ppid=,comm=", "-p", String(pid)]).stdout).trim();
  return { parent: Number.parseInt(line, 10), program: line.replace(/^\d+\s+/, "") };
}

/** A proxy in between may have cleared the variables, so the processes above this one are asked too. */
export function isUnderGateway(): boolean {
  if (process.env[CHILD_MARK]) return true;
  if (!isCompiled || process.platform === "win32") return false;
  try {
    for (let pid = process.ppid, steps = 0; pid > 0 && steps < MAX_ANCESTORS; steps++) {
      const { parent, program } = lookAt(pid);
      if (program === process.execPath) return true;
      pid = parent;
    }
  } catch {
    // Another user's process, and so none of ours.
  }
  return false;
}
