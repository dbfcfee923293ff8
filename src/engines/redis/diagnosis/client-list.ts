import type { Command, Resp } from "../command.ts";
import { CLIENT_NAME } from "../driver/server.ts";
import { type Fields, fieldsOf } from "./info.ts";

/** Redis takes about 6 µs to describe a client. */
const LISTED_AT_ONCE = 800;
/** More clients are asked for by id, in pages that leave other clients their turn in between. */
const PAGE = { ids: 500, everyMs: 5, most: 80 };
/** Clients come and go while they are listed. */
const WHOLE_FROM = 0.95;

export type ClientList = {
  /** Without our own connections, which are in `own`. */
  clients: Fields[];
  own: Fields[];
  /** False if there are so many that only a sample was listed. */
  isWhole: boolean;
};

/** Ids count up from 1. Where there are too many to try, the newest and oldest are the likeliest to be in use. */
function pagesToTry(newestId: number, lastPossibleId: number): number[] {
  const run = (length: number, pageAt: (at: number) => number): number[] =>
    Array.from({ length }, (_, at) => pageAt(at));
  const all = Math.ceil(lastPossibleId / PAGE.ids) + 1;
  if (all <= PAGE.most) return run(all, (at) => at);
  const newest = Math.ceil(newestId / PAGE.ids);
  const quarter = PAGE.most / 4;
  const spread = run(quarter, (at) => Math.floor((newest * (at + 0.5)) / quarter));
  const pages = [...run(2 * quarter, (at) => newest - at), ...run(quarter, (at) => at), ...spread];
  return [...new Set(pages)].filter((page) => page >= 0);
}

function listPage(send: (command: Command) => Promise<Resp>, page: number): Promise<Resp> {
  return send([
    "CLIENT",
    "LIST",
    "ID",
    ...Array.from({ length: PAGE.ids }, (_, at) => String(page * PAGE.ids + at + 1)),
  ]);
}

/** Lists the connections without holding Redis, however many there are. `info` is empty if INFO is denied. */
export async function listClients(send: (command: Command) => Promise<Resp>, info: Fields): Promise<ClientList> {
  const connected = Number(info.connected_clients ?? 0);
  const asked = send(["CLIENT", "ID"]).then(Number, () => 0);
  let replies: Resp[];
  if (connected <= LISTED_AT_ONCE) replies = [await send(["CLIENT", "LIST"])];
  else {
    // CONFIG RESETSTAT sets the count of connections back, but not the ids.
    const [ownId, received] = [await asked, Number(info.total_connections_received ?? 0)];
    const pages = pagesToTry(Math.max(ownId, received), ownId + received);
    replies = await Promise.all(pages.map((page, at) => Bun.sleep(at * PAGE.everyMs).then(() => listPage(send, page))));
  }
  const ownId = String(await asked);
  const all = replies.flatMap((reply) => String(reply).split("\n").filter(Boolean)).map((line) => fieldsOf(line, " "));
  const { own = [], other = [] } = Object.groupBy(all, ({ id, name }) =>
    name === CLIENT_NAME || id === ownId ? "own" : "other",
  );
  return { clients: other, own, isWhole: connected <= LISTED_AT_ONCE || all.length >= connected * WHOLE_FROM };
}
