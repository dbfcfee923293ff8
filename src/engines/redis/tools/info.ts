import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { text } from "../../../core/schema.ts";
import { ask, layoutOf, tool } from "../dialect.ts";
import { must } from "../errors.ts";
import { parseInfo } from "../replies.ts";
import { db } from "./inputs.ts";

const SECTIONS = "server, clients, memory, persistence, stats, replication, cpu, commandstats, keyspace, config";

export const info = tool({
  name: "redis_info",
  description: "Raw INFO counters by section. To find out what is wrong, use redis_diagnose.",
  input: { section: v.optional(text("Such as memory, stats, keyspace or config")), db },
  effect: "read",
  async run({ section = "" }, call) {
    const name = section.trim().toLowerCase();
    const unknown = (): Error => invalid(`This server has no such INFO section. Usual ones: ${SECTIONS}.`);
    if (!/^\w{0,40}$/.test(name)) throw unknown();
    const { primaries } = await layoutOf(call);
    if (name === "config") return (await import("../diagnosis/read-config.ts")).readConfig(call, primaries);
    const nodes = (name ? primaries : primaries.slice(0, 1)).map(async (node) => {
      const [reply] = await ask(call, [name ? ["INFO", name] : ["INFO"]], { node });
      if (String(must(reply)).trim() === "") throw unknown();
      return { node, sections: parseInfo(call.redact(String(reply))) };
    });
    const [first, ...others] = await Promise.all(nodes);
    if (primaries.length === 1) return { sections: first?.sections };
    return name
      ? { ...first, other_primaries: others }
      : { ...first, hint: "Name a section to see it for every primary." };
  },
});
