import { Failure } from "../../../core/failure.ts";
import type { Finding } from "../../../core/findings.ts";
import { type Layout, layoutOf, type RedisCall } from "../dialect.ts";
import { seedsOf } from "../driver/address.ts";
import { codeOf } from "../errors.ts";
import { type CheckedServer, serverAt } from "./server.ts";

/** The servers to check. `outage` is why their primary is not among them. */
export type Nodes = Pick<Layout, "kind" | "primaries" | "replicas" | "sentinels"> & { outage?: Finding };

function isOutage(error: unknown): error is Failure {
  return error instanceof Failure && (error.code === "unavailable" || error.code === "timeout");
}

/** A server that takes connections and does not answer is paused, or runs one long command. */
function explained(error: Failure, { cli }: CheckedServer): Failure {
  if (error.code !== "timeout") return error;
  const hint = `Nothing was checked. Redis is out of reach, runs one long command, or is under CLIENT PAUSE ALL, which ends only with its time. Call again once ${cli("PING")} answers.`;
  return new Failure(error.code, error.message, hint);
}

function blockedByScript({ node, cli }: CheckedServer): Finding {
  return {
    check: "latency",
    severity: "critical",
    summary: "A script is blocking Redis, so every other command fails with BUSY.",
    evidence: { node },
    next: `Run ${cli("SCRIPT", "KILL")}, or FUNCTION KILL for a function. Once it has written, only SHUTDOWN NOSAVE stops it, which loses what is not saved.`,
  };
}

/** Without a primary there is still something to say, and sentinels can still be asked. */
export async function nodesOf(call: RedisCall): Promise<Nodes> {
  try {
    return await layoutOf(call, true);
  } catch (error) {
    if (!isOutage(error)) throw error;
    const seeds = seedsOf(call.settings);
    const none = { primaries: [], replicas: [], sentinels: [] };
    if (call.settings["redis.sentinel-master"]) {
      const evidence = { error: call.redact(error.message) };
      const next = "Check that the primary runs and is in reach. The other findings say what the sentinels see.";
      const outage: Finding = {
        check: "sentinel",
        severity: "critical",
        summary: "A primary does not answer.",
        evidence,
        next,
      };
      return { ...none, kind: "sentinel", sentinels: seeds, outage };
    }
    const seed = serverAt(call, seeds[0] ?? "", 0);
    if (codeOf(error) !== "BUSY") throw explained(error, seed);
    return { ...none, kind: "standalone", outage: blockedByScript(seed) };
  }
}

/** A finding for a server that gives no answers. For the only one, that is an error. */
export async function outageOf(server: CheckedServer, nodes: Nodes): Promise<Finding | undefined> {
  const { node, call } = server;
  const error = await server.read("INFO", "all").then(
    () => undefined,
    (cause: unknown) => cause,
  );
  if (!isOutage(error)) return undefined;
  if (codeOf(error) === "BUSY") return blockedByScript(server);
  if (nodes.kind === "standalone") throw explained(error, server);
  const role = nodes.primaries.includes(node) ? "primary" : nodes.replicas.includes(node) ? "replica" : "sentinel";
  return {
    check: nodes.kind,
    severity: role === "primary" ? "critical" : "warning",
    summary: `A ${role} does not answer.`,
    evidence: { node, error: call.redact(error.message) },
    next: `Check that it runs and is in reach, with ${server.cli("PING")}.`,
  };
}
