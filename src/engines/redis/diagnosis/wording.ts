import type { Finding } from "../../../core/findings.ts";

/** Who reads the findings: a model, which can call tools, or a person with the HTML report. */
export type Audience = "model" | "person";

export function wordedFor(audience: Audience, findings: Finding[]): Finding[] {
  return findings.map(({ advice, ...finding }) =>
    audience === "person" && advice ? { ...finding, next: advice } : finding,
  );
}

/** `next` and `advice`, for a step that starts with finding what uses the memory. */
export function afterAnalysis(step: string): [next: string, advice: string] {
  return [
    `Call redis_analyze_keyspace to see what fills it, and what can expire. ${step}`,
    `Expire or delete what the largest patterns no longer need. ${step}`,
  ];
}

/** `next` and `advice`, for a step that starts with finding who sends the commands. */
export function afterWatch(step: string): [next: string, advice: string] {
  return [
    `Call redis_watch with what traffic to name the keys and the client. ${step}`,
    `Find the client that sends them. ${step}`,
  ];
}
