import { MB } from "../../../core/format.ts";
import { serverTime } from "../dialect.ts";
import { type Info, keyCounts } from "./info.ts";
import type { CheckedServer } from "./server.ts";

/** Servers before 3.2 leave the limit out of INFO. */
export async function limitOf(server: CheckedServer): Promise<{ limit: number; policy: string }> {
  const { text } = await server.info();
  const limit = text.maxmemory ?? (await server.config("maxmemory"));
  return { limit: Number(limit), policy: text.maxmemory_policy ?? (await server.config("maxmemory-policy")) ?? "" };
}

/** The memory that counts against maxmemory. */
export function usedOf(info: Info): number {
  return info.number("used_memory") - (info.number("mem_not_counted_for_evict") || 0);
}

/** Whether a full server makes room, instead of refusing writes. */
export function canEvict(info: Info, policy: string): boolean {
  const { keys, expiring } = keyCounts(info);
  return policy.startsWith("allkeys") || (policy.startsWith("volatile") && expiring > keys / 10);
}

/** Bytes as CONFIG SET takes them, rounded up. */
export function megabytes(bytes: number): string {
  return `${Math.ceil(bytes / MB)}mb`;
}

/** The server's time in seconds, since the local clock may differ. */
export async function secondsNow({ call, node }: CheckedServer): Promise<number> {
  return Math.round((await serverTime(call, { node })) / 1000);
}
