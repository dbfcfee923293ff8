import type { Command, Resp } from "../command.ts";
import { pack } from "../conditions.ts";
import type { KeyInDb } from "./change.ts";

/** A key is read whole before and after a write, and a part may have many. */
export const MAX_FETCH_BYTES = 96 * 1024 * 1024;
/** The elements that one write may record. */
export const MAX_ELEMENT_BYTES = 8 * 1024 * 1024;

export type DbCommands = { db: number; commands: Command[] };

/** Sends commands in one database. Calls that start together share a round trip. */
export type Send = (db: number, commands: Command[], maxBytes?: number) => Promise<Resp[]>;

export function idOf({ db, key }: KeyInDb): string {
  return `${db} ${pack(key)}`;
}

/** Cuts a flat list of replies into those of each query. */
export function repliesByQuery(queries: DbCommands[], replies: Resp[]): Resp[][] {
  let at = 0;
  return queries.map(({ commands: { length } }) => {
    at += length;
    return replies.slice(at - length, at);
  });
}

/** Runs queries in one round trip, and gives the replies of each. */
export async function fetchAll(send: Send, queries: DbCommands[]): Promise<Resp[][]> {
  const answers = new Map<DbCommands, Resp[]>();
  const asked = [...Map.groupBy(queries, ({ db }) => db)].map(async ([db, group]) => {
    const commands = group.flatMap((query) => query.commands);
    const replies = repliesByQuery(group, commands.length > 0 ? await send(db, commands) : []);
    for (const [at, query] of group.entries()) answers.set(query, replies[at] ?? []);
  });
  await Promise.all(asked);
  return queries.map((query) => answers.get(query) ?? []);
}
