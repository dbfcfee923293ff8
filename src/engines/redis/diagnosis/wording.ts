import type { Finding } from "../../../core/findings.ts";

/** Who reads the findings: a model, which can call tools, or a person with the HTML report. */
export type Reader = "model" | "person";

export function wordedFor(reader: Reader, findings: Finding[]): Finding[] {
  return findings.map(({ advice, ...finding }) =>
    reader === "person" && advice ? { ...finding, next: advice } : finding,
  );
}
