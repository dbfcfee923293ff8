import type { Finding, Severity } from "../../../core/findings.ts";
import type { Reply } from "../../../core/tool.ts";
import { type Address, ask, type PgCall } from "../dialect.ts";
import { type Fixed, sql } from "../fixed.ts";

/** `examples` is how many rows a finding may show. */
export type ProbeContext = { call: PgCall; node?: Address; examples: number };
/** Looks for one kind of fault. */
export type Probe = (look: ProbeContext) => Promise<Omit<Finding, "check"> | undefined>;

type Fault = {
  /** One row for each case of the fault, worst first. */
  cases: Fixed;
  severity: Severity | ((worst: Record<string, number>) => Severity);
  summary: string;
  next: string;
};

/** A probe that is one query. Sizes come from `relpages`, since the size functions wait behind table locks. */
export function probe({ cases, severity, summary, next }: Fault): Probe {
  const query = sql`SELECT *, count(*) OVER () AS total FROM (${cases}) cases LIMIT $1`;
  return async ({ call, node, examples }) => {
    const rows = await ask<Record<string, number>>(call, query, [examples], node);
    if (!rows[0]) return undefined;
    const evidence = { count: rows[0].total, cases: rows.map(({ total: _, ...row }): Reply => row) };
    return { severity: typeof severity === "string" ? severity : severity(rows[0]), summary, evidence, next };
  };
}

export const BLOCK = sql`current_setting('block_size')::int8`;
