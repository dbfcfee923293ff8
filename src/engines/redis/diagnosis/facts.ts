import { sumOf } from "../../../core/totals.ts";
import type { Resp } from "../command.ts";
import { type Info, optional, type Server } from "./server.ts";

/** The fields of INFO, such as `db0`, for the databases that hold keys. */
export function databasesOf(info: Info): string[] {
  return Object.keys(info.text).filter((field) => /^db\d+$/.test(field));
}

/** Over all databases. */
export function keyCounts(info: Info): { keys: number; expiring: number } {
  const sum = (part: string): number => sumOf(databasesOf(info), (db) => info.number(db, part));
  return { keys: sum("keys"), expiring: sum("expires") };
}

/** Servers before 3.2 leave the limit out of INFO. */
export async function limitOf(server: Server): Promise<{ limit: number; policy: string }> {
  const { text } = await server.info();
  const limit = text.maxmemory ?? (await server.config("maxmemory"));
  return { limit: Number(limit), policy: text.maxmemory_policy ?? (await server.config("maxmemory-policy")) ?? "" };
}

/** The server's time in seconds, since the local clock may differ. */
export async function clockOf(server: Server): Promise<number> {
  const time = (await optional(server.read("TIME"))) as Resp[] | undefined;
  return time ? Number(String(time[0])) : Math.round(Date.now() / 1000);
}
