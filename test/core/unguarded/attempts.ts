// Never run. Each line that ends in "refused" must fail to compile, and no other.
import type { Backend, WriteTerms } from "../../../src/core/engine.ts";
import type { Redis, RedisCall } from "../../../src/engines/redis/dialect.ts";

export async function attempts(backend: Backend<Redis>, call: RedisCall, op: Redis["write"], terms: WriteTerms) {
  const read: Redis["read"] = { kind: "read", commands: [["GET", "k"]], origin: "raw" };
  await call.read(read);
  await call.read(op); // refused
  await backend.read(read, call); // refused
  await backend.write(op, terms); // refused
  await backend.write(await backend.checkWrite(op, call.scope), terms); // refused
}
