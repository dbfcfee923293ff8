import type { Finding, NotChecked } from "../../core/findings.ts";
import type { Chart } from "../../engines/redis/diagnosis/keyspace/history.ts";
import type { Shown } from "../../engines/redis/replies.ts";

/** The parts of the tools' results that the report shows. */
export type PatternRow = {
  pattern: string;
  type: string;
  keys: number;
  bytes: number;
  no_ttl_keys: number | null;
  no_ttl_bytes?: number;
};

export type Analysis = {
  db: number;
  scanned: number;
  total_keys: number | null;
  total_bytes: number;
  no_ttl_bytes: number | null;
  estimated: boolean;
  notes?: string[];
  findings: Finding[];
  patterns: PatternRow[];
  other_patterns?: Omit<PatternRow, "pattern" | "type"> & { patterns: number };
  biggest: { key: Shown; type: string; bytes: number; length?: number; ttl_seconds?: number | null }[];
  history: Chart;
  next_cursor: string;
  finished: boolean;
};

export type Diagnosis = {
  findings: Finding[];
  omitted_findings?: number;
  not_checked: NotChecked[];
  topology: string;
  period?: { note: string };
  overview?: { version: string; used_bytes: number; maxmemory?: number; policy?: string };
};

export type ReportData = { target: string; scope: string; time: Date; analysis: Analysis; diagnosis: Diagnosis };

/** The share of a pattern's bytes that never expires. Undefined where TTLs are unknown. */
export function lastingShare({ bytes, no_ttl_keys: keys, no_ttl_bytes: own }: PatternRow): number | undefined {
  return keys === null ? undefined : own === undefined ? Math.sign(keys) : own / bytes;
}
