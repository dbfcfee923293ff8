import * as v from "valibot";
import { integer, oneOf, text } from "../../../core/schema.ts";
import { tool } from "../dialect.ts";

export const watch = tool({
  name: "redis_watch",
  description: "Look at live traffic (hot keys and who sends them), pub/sub channels, or connected clients.",
  input: {
    what: v.optional(oneOf(["traffic", "channels", "clients"])),
    seconds: v.optional(integer("Default: 2", 1, 10)),
    match: v.optional(text("Glob of keys, channels or clients")),
  },
  effect: "read",
  async run({ what = "traffic", seconds = 2, match }, call) {
    const glob = match || "*";
    if (what === "clients") return (await import("../diagnosis/watch/clients.ts")).watchClients(call, glob);
    if (what === "channels") return (await import("../diagnosis/watch/channels.ts")).watchChannels(call, glob, seconds);
    return (await import("../diagnosis/watch/traffic.ts")).watchTraffic(call, glob, seconds);
  },
});
