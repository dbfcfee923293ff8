import type { Finding, Severity } from "../../../core/findings.ts";
import { mapStrings } from "../../../core/map-strings.ts";
import type { Reply } from "../../../core/tool.ts";
import { type Address, ask, type PgCall } from "../dialect.ts";
import { type Fixed, sql } from "../fixed-sql.ts";
import { cutSql, maskSql } from "../masks/sql-text.ts";

/** `examples` is how many rows a finding may show. */
type ProbeContext = { call: PgCall; node?: Address; examples: number };
/** Looks for one kind of fault. */
export type HealthProbe = (context: ProbeContext) => Promise<Omit<Finding, "check"> | undefined>;

type HealthFault = {
  /** If this gives no row, the fault cannot occur. It saves asking for what a user may not be allowed to see. */
  applies?: Fixed;
  /** One row for each case of the fault, worst first. */
  cases: Fixed;
  /** Shows more cases than the usual few. */
  examples?: number;
  severity: Severity | ((worst: Record<string, number>) => Severity);
  summary: string;
  next: string;
};

const QUERY_BYTES = 300;

/** A probe that is one query. Sizes come from `relpages`, since the size functions wait behind table locks. */
export function probe({ applies, cases, examples: most, severity, summary, next }: HealthFault): HealthProbe {
  const query = sql`SELECT *, count(*) OVER () AS total FROM (${cases}) cases LIMIT $1`;
  return async ({ call, node, examples }) => {
    if (applies && (await ask(call, applies, [], { node })).length === 0) return undefined;
    const rows = await ask<Record<string, number>>(call, query, [most ?? examples], { node });
    if (!rows[0]) return undefined;
    const shown = mapStrings(rows, (text, name) =>
      name === "query" ? cutSql(call.masks, maskSql(call.masks, text), QUERY_BYTES) : text,
    );
    const evidence = { count: rows[0].total, cases: shown.map(({ total: _, ...row }): Reply => row) };
    return { severity: typeof severity === "string" ? severity : severity(rows[0]), summary, evidence, next };
  };
}

export const BLOCK = sql`current_setting('block_size')::int8`;
