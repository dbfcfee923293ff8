import { ask, tool, typeOf } from "../dialect.ts";
import { lengthCommand } from "../keys/index.ts";
import { optionalNumber, show, ttlSeconds } from "../replies.ts";
import { db, existingKey, keyOf } from "./inputs.ts";

export const describeKey = tool({
  name: "redis_describe_key",
  description: "A key's type, TTL, encoding, memory and length, without its value.",
  input: { ...existingKey, db },
  effect: "read",
  async run(input, call) {
    const key = keyOf(input, call);
    const type = await typeOf(call, key);
    const details = [["PTTL", key], ["OBJECT", "ENCODING", key], ["MEMORY", "USAGE", key], ...lengthCommand(type, key)];
    const [pttl = "-2", encoding, memory, length] = type === "none" ? [] : await ask(call, details);
    if (pttl === "-2") return { key: show(key), exists: false, type: "none" };
    return {
      key: show(key),
      exists: true,
      type,
      ttl_seconds: ttlSeconds(pttl),
      encoding: encoding instanceof Buffer ? String(encoding) : undefined,
      memory_bytes: optionalNumber(memory),
      length: optionalNumber(length),
    };
  },
});
