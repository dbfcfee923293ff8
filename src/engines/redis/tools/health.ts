import { ask, layoutOf, tool } from "../dialect.ts";
import { codeOf, must } from "../errors.ts";
import { db } from "./inputs.ts";

export const health = tool({
  name: "redis_health",
  description: "Check the connection. Gives the version, target, topology, and the read-only and key-prefix settings.",
  input: { db },
  effect: "read",
  async run(_, call) {
    const { settings, settingsFile } = call;
    await layoutOf(call);
    const start = performance.now();
    const [ping] = await ask(call, [["PING"]]);
    const latency = Math.round((performance.now() - start) * 100) / 100;
    // After the PING, which may have found a new server.
    const { kind, primaries, replicas, server } = await layoutOf(call);
    const prefixes = settings["redis.key-prefix"];
    return {
      ping: codeOf(ping) === "NOPERM" ? undefined : String(must(ping)),
      latency_ms: latency,
      version: server.deniesInfo ? undefined : server.version,
      server: server.name === "redis" ? undefined : server.name,
      behind_proxy: server.mayShard || undefined,
      target: primaries[0],
      topology: kind,
      ...(kind === "cluster" && { primaries, replicas }),
      read_only: settings["read-only"],
      key_prefix: prefixes.length > 1 ? prefixes : (prefixes[0] ?? ""),
      config_source: settingsFile,
    };
  },
});
