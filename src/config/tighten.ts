import type { Environment } from "./resolve.ts";
import { rows } from "./table.ts";

/** A guard that a flag or variable sets holds in a named environment too, and never loosens that environment's own. */
export function tighten(environment: Environment, outside: Environment): Environment {
  const settings: Record<string, unknown> = environment.settings;
  const { sources, faults } = environment;
  for (const row of rows) {
    if (row.role !== "guard") continue;
    const { key } = row;
    const own = settings[key];
    if (outside.sources[key]) {
      const stricter = row.stricter(own, outside.settings[key]);
      if (stricter === undefined) {
        faults[row.section] ??=
          `No key is inside both values of ${row.name}: ${outside.sources[key]} and ${sources[key]}.`;
      } else if (String(stricter) !== String(own)) {
        settings[key] = stricter;
        sources[key] = outside.sources[key];
      }
    } else if (row.defaultFrom && !sources[key]) {
      settings[key] = row.stricter(own, row.defaultFrom(settings));
    }
  }
  return environment;
}
