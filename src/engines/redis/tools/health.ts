import { ask, layoutOf, tool } from "../dialect.ts";
import { must } from "../errors.ts";
import { parseInfo } from "../replies.ts";
import { db } from "./inputs.ts";

export const health = tool({
  name: "redis_health",
  description: "Check the connection. Gives the version, target, topology, and the read-only and key-prefix settings.",
  input: { db },
  effect: "read",
  async run(_, call) {
    const { settings, settingsFile } = call;
    const { kind, primaries, replicas, version } = await layoutOf(call);
    const start = performance.now();
    const [ping] = await ask(call, [["PING"]]);
    const latency = Math.round((performance.now() - start) * 100) / 100;
    const [info] = version ? await ask(call, [["INFO", "server"]]) : [];
    const server = info instanceof Buffer ? parseInfo(String(info)).server : undefined;
    const prefixes = settings["redis.key-prefix"];
    return {
      ping: ping instanceof Error && ping.message.startsWith("NOPERM") ? undefined : String(must(ping)),
      latency_ms: latency,
      version: server?.valkey_version ?? server?.redis_version,
      server: server?.server_name,
      target: primaries[0],
      topology: kind,
      ...(kind === "cluster" && { primaries, replicas }),
      read_only: settings["read-only"],
      key_prefix: prefixes.length > 1 ? prefixes : (prefixes[0] ?? ""),
      config_source: settingsFile,
    };
  },
});
