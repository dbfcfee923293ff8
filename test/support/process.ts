import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

const cleanUps = new Set<() => void>();

/** Runs when this process ends, however its tests went. */
export function atExit(cleanUp) {
  cleanUps.add(cleanUp);
}

export function cleanUpNow() {
  for (const cleanUp of [...cleanUps].reverse()) cleanUp();
  cleanUps.clear();
}
process.on("exit", cleanUpNow);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

export function tempFolder(name = "test") {
  const folder = mkdtempSync(join(tmpdir(), `mcp-redis-${name}-`));
  atExit(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

const givenPorts = new Set();

/** Below the ports that the system gives to outgoing connections, one of which could take it before its server starts. */
export function freePort(): Promise<number> {
  const port = 10_000 + Math.floor(Math.random() * 22_000);
  if (givenPorts.has(port)) return freePort();
  givenPorts.add(port);
  return new Promise((resolve) => {
    const server = createServer().on("error", () => resolve(freePort()));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(port)));
  });
}

/** Polls until `check` gives something truthy. A throw counts as "not yet". */
export async function until(check, what = "the condition", timeoutMs = 20_000) {
  const deadline = Date.now() + timeoutMs;
  let last = "";
  while (Date.now() < deadline) {
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      last = `: ${error}`;
    }
    await Bun.sleep(20);
  }
  throw new Error(`Gave up waiting for ${what}${last}`);
}

/** Starts a program that ends with this process at the latest. */
export function startProcess(command, options = {}) {
  const child = Bun.spawn(command, { stdin: "ignore", stdout: "ignore", stderr: "ignore", ...options });
  child.unref();
  atExit(() => child.kill("SIGKILL"));
  return child;
}

/** Runs a program to its end, and throws with its output if it fails. */
export function mustRun(command, options = {}) {
  const result = Bun.spawnSync(command, options);
  if (!result.success) throw new Error(`${command.join(" ")} failed:\n${result.stdout ?? ""}${result.stderr ?? ""}`);
  return String(result.stdout ?? "");
}

/** A process that has ended may wait a while to be reaped. */
export function isRunning(pid) {
  const state = String(Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)]).stdout).trim();
  return state !== "" && !state.startsWith("Z");
}
