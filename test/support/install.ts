import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { mustRun } from "./process.ts";

/** Programs that tests need are installed once, outside the checkout. */
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "mcp-redis");

/** Installs a conda-forge package, such as `redis-server=8.8`, and gives its folder. */
export function condaPackage(spec) {
  const folder = join(CACHE, spec.replace("=", "-"));
  if (!existsSync(join(folder, "conda-meta", "history"))) {
    if (!Bun.which("micromamba")) throw new Error(`Installing ${spec} needs micromamba on PATH.`);
    console.error(`Installing ${spec} from conda-forge...`);
    mkdirSync(CACHE, { recursive: true });
    mustRun(["micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", spec]);
  }
  return folder;
}

export function aptInstall(...packages) {
  // A package that was removed is still known to dpkg.
  const states = String(Bun.spawnSync(["dpkg", "-s", ...packages]).stdout).split("Status: install ok installed");
  if (states.length > packages.length) return;
  console.error(`Installing ${packages.join(", ")} with apt-get...`);
  const asRoot = process.getuid?.() === 0 ? [] : ["sudo"];
  const apt = [...asRoot, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-o", "DPkg::Lock::Timeout=300"];
  mustRun([...apt, "update"], { stdin: "inherit" });
  mustRun([...apt, "install", "-y", "--no-install-recommends", ...packages], { stdin: "inherit" });
}

/** The Redis to test with: TEST_REDIS_SERVER, the one on PATH, or else one that is installed now. */
export function redisProgram() {
  const found = process.env.TEST_REDIS_SERVER || Bun.which("redis-server") || Bun.which("valkey-server");
  if (found) return found;
  if (Bun.which("micromamba")) return join(condaPackage("redis-server=8.8"), "bin/redis-server");
  if (Bun.which("apt-get")) aptInstall("redis-server");
  else if (Bun.which("brew")) mustRun(["brew", "install", "redis"]);
  const installed = Bun.which("redis-server");
  if (!installed) throw new Error("No Redis found. Install redis-server, micromamba or Homebrew, and run this again.");
  return installed;
}

/** Installs PyPI packages into an environment of their own, and gives its Python. */
export function pythonWith(name, packages) {
  const folder = join(CACHE, `python-${name}-${Bun.hash.crc32(packages.join())}`);
  if (!existsSync(join(folder, "installed"))) {
    console.error(`Installing ${packages.join(", ")} from PyPI...`);
    mustRun(["python3", "-m", "venv", folder]);
    mustRun([join(folder, "bin/pip"), "install", "-q", ...packages]);
    mkdirSync(join(folder, "installed"));
  }
  return join(folder, "bin/python");
}
