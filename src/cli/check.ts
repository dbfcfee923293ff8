import type { Config } from "../config/load.ts";
import type { Environment } from "../config/resolve.ts";
import { rows } from "../config/table.ts";
import type { Engine } from "../core/engine.ts";
import { createLog } from "../core/log.ts";
import { createRunner, type Runner } from "../core/runner.ts";
import { loadEngines } from "./engines.ts";
import { print, quietChannel } from "./terminal.ts";

export function settingLines(config: Config, { name, settings, sources, hidesUsername }: Environment): string[] {
  const sections = ["general", ...config.engines, ...(settings["http.listen"] ? ["http"] : [])];
  return rows
    .filter(
      (row) => sections.includes(row.section) && (name === "default" || (sources[row.key] && row.role !== "process")),
    )
    .map((row) => {
      const value = row.key === "engines" ? config.engines : settings[row.key];
      const isSecret = row.secret || (hidesUsername && row.key === "redis.username");
      const shown = isSecret && String(value) !== "" ? "(hidden)" : JSON.stringify(value);
      return `  ${row.name.padEnd(30)} ${shown.padEnd(20)} ${sources[row.key] ?? "default"}`;
    });
}

async function tryEngine(runner: Runner, engine: Engine, environment: Environment): Promise<[boolean, string]> {
  const session = runner.openSession({ environment });
  const result = await runner.call(session, engine.healthTool as string, {}, quietChannel());
  const { ok, error, hint, version, target, topology } = JSON.parse(result.content[0]?.text ?? "");
  if (ok) return [true, ["connected", target && `to ${target}`, version, topology].filter(Boolean).join(" ")];
  return [false, `FAILED. ${error}${hint ? `\n    ${hint}` : ""}`];
}

export async function run(config: Config): Promise<number> {
  const log = createLog(config);
  const engines = await loadEngines(config);
  const runner = createRunner(config, engines, log);
  await print([`Settings file: ${config.source}`, ...config.warnings.map((each) => `Warning: ${each}`)].join("\n"));
  let isHealthy = true;
  for (const environment of config.environments) {
    await print([`\nEnvironment ${environment.name}`, ...settingLines(config, environment)].join("\n"));
    for (const engine of engines) {
      const isSetUp = rows.some((r) => r.section === engine.name && r.role === "address" && environment.sources[r.key]);
      // With named environments, the default one may be left without an address on purpose.
      const isExpected = isSetUp || config.environments.length === 1 || environment === config.initial;
      if (!engine.healthTool || !isExpected) continue;
      const [ok, message] = await tryEngine(runner, engine, environment);
      isHealthy &&= ok;
      await print(`  ${engine.name}: ${message}`);
    }
  }
  await runner.close();
  return isHealthy ? 0 : 1;
}
