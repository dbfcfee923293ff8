import type { Reply } from "./tool.ts";

export type Severity = "critical" | "warning" | "info";

/** One thing that a diagnosis found. Stored text, such as a key name, goes in `evidence`, never in `next`. */
export type Finding = {
  check: string;
  severity: Severity;
  summary: string;
  evidence: Reply;
  next: string;
  /** `next` for a person, where it names a tool or a field. No result holds it. */
  advice?: string;
};
export type NotChecked = { check: string; reason: string };

const ORDER: Severity[] = ["critical", "warning", "info"];

/** Most severe first, so that a cut at the reply limit drops what matters least. */
export function rankFindings(findings: Finding[]): Finding[] {
  return findings.toSorted((a, b) => ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity));
}
