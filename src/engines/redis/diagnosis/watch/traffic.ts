import type { Reply } from "../../../../core/tool.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import { ask, type Heard, type RedisCall } from "../../dialect.ts";
import { CLIENT_NAME } from "../../driver/server.ts";
import { isInsidePrefix } from "../../guard/check.ts";
import { matchesGlob, parseGlob } from "../../guard/glob.ts";
import { keywordOf } from "../../guard/parse.ts";
import { narrowPattern } from "../../guard/pattern.ts";
import { clientName, clientPoolOf } from "../client.ts";
import type { ClientList } from "../client-list.ts";
import { keysIn } from "../command-keys.ts";
import type { Fields } from "../info.ts";
import { labelFor } from "../keyspace/label.ts";
import { createPatterns } from "../keyspace/patterns.ts";
import { nameTextOf } from "../keyspace/shape.ts";
import { addKey } from "../keyspace/tally.ts";
import { keyFields } from "../names.ts";
import { type CheckedServer, optional, serverAt } from "../server.ts";
import { listenTo, measure, monitorBytesPerSecond, notesOnEnd, rounded, withPrimaries } from "./listening.ts";
import { type Monitored, parseMonitorLine } from "./monitor-line.ts";

const LISTED = { keys: 10, patterns: 8, commands: 8, clients: 8 };
/** The keys of one command that are counted, so that a few huge MGETs cannot cost seconds. */
const MAX_KEYS_COUNTED = 500;

/** One command without its values. `rate` is how many a second it stands for, which differs from node to node. */
type SeenCommand = {
  name: string;
  db: number;
  keys: Buffer[];
  client: Fields;
  source: string;
  rate: number;
  isMatch: boolean;
};

/** A connection that opens during the watch is in no list, but names itself. */
function nameGivenBy([first, ...args]: Buffer[]): string | undefined {
  if (!["CLIENT", "HELLO"].includes(keywordOf(first))) return undefined;
  const at = args.findIndex((arg) => keywordOf(arg) === "SETNAME");
  return at < 0 ? undefined : args[at + 1]?.toString();
}

/** Redis's own clock tells how long a sample that was cut short took, however slowly it arrived. */
function secondsOf(heard: Heard, lines: Monitored[]): number {
  const span = (lines.at(-1)?.time ?? 0) - (lines[0]?.time ?? 0);
  return heard.endedBy === "time" || span <= 0 ? heard.seconds : span;
}

function usesOf(heard: Heard, lists: (ClientList | undefined)[], call: RedisCall, match: string): SeenCommand[] {
  const lines = heard.messages.flatMap((line) => (line instanceof Buffer && parseMonitorLine(line)) || []);
  const rate = 1 / secondsOf(heard, lines);
  const clients = new Map<string | undefined, Fields>();
  for (const list of lists) {
    for (const client of list?.clients ?? []) clients.set(client.addr, client);
    // Where the server allows no names, the list still knows our connection by its id.
    for (const client of list?.own ?? []) clients.set(client.addr, { ...client, name: CLIENT_NAME });
  }
  for (const { address, command } of lines) {
    const name = nameGivenBy(command);
    if (name) clients.set(address, { addr: address, name });
  }
  const glob = parseGlob(Buffer.from(match));
  const isConfined = call.settings["redis.key-prefix"].length > 0;
  let client: Fields = { addr: "lua" };
  return lines.flatMap(({ address, db, command }): SeenCommand[] => {
    // A script's commands follow the command that ran it.
    if (address !== "lua") client = clients.get(address) ?? { addr: address };
    if (client.name === CLIENT_NAME) return [];
    const inside = keysIn(command)
      .slice(0, MAX_KEYS_COUNTED)
      .filter((key) => isInsidePrefix(key, call.settings));
    if (isConfined && inside.length === 0) return [];
    const keys = inside.filter((key) => matchesGlob(glob, key));
    return [
      {
        name: keywordOf(command[0]),
        db,
        keys,
        client,
        source: clientPoolOf(client),
        rate,
        isMatch: match === "*" || keys.length > 0,
      },
    ];
  });
}

function rateOf(uses: SeenCommand[]): number {
  return sumOf(uses, ({ rate }) => rate);
}

/** The busiest groups, each as its uses and its share of `total`. */
function busiest(
  groups: Iterable<SeenCommand[]>,
  limit: number,
  total: number,
): { first: SeenCommand; uses: SeenCommand[]; share: number }[] {
  const rated = [...groups].map((uses) => ({ uses, rate: rateOf(uses) }));
  return topOf(rated, limit, ({ rate }) => rate).flatMap(({ uses, rate }) =>
    uses.slice(0, 1).map((first) => ({ first, uses, share: rounded(rate / total) })),
  );
}

/** A pool's connections are one client, shown by the busiest of them. */
function showClients(uses: SeenCommand[], limit: number, total: number, call: RedisCall): Reply[] {
  const pools = Map.groupBy(uses, ({ source }) => source);
  return busiest(pools.values(), limit, total).map(({ uses: own, share }) => {
    const connections = Map.groupBy(own, ({ client }) => client.addr);
    const { addr, name, "lib-name": library } = busiest(connections.values(), 1, total)[0]?.first.client ?? {};
    return {
      name: clientName(name, call),
      address: addr,
      library: clientName(library, call),
      connections: connections.size > 1 ? connections.size : undefined,
      share,
    };
  });
}

function showCommands(uses: SeenCommand[], limit: number, total: number): { command: string; share: number }[] {
  const groups = Map.groupBy(uses, ({ name }) => name).values();
  return busiest(groups, limit, total).map(({ first, share }) => ({ command: first.name, share }));
}

function showHotKeys(uses: SeenCommand[], total: number, call: RedisCall): Reply[] {
  const byKey = new Map<string, SeenCommand[]>();
  for (const use of uses) {
    for (const key of use.keys) {
      const id = `${use.db} ${key.toString("latin1")}`;
      const own = byKey.get(id) ?? [];
      if (own.at(-1) !== use) own.push(use);
      byKey.set(id, own);
    }
  }
  // A key that was seen once among many is no hotter than the rest.
  const repeated = [...byKey].filter(([, own]) => own.length > 1 || byKey.size <= LISTED.keys);
  const rated = repeated.map(([id, own]) => ({ id, own, rate: rateOf(own) }));
  return topOf(rated, LISTED.keys, ({ rate }) => rate).map(({ id, own, rate }) => {
    const db = own[0]?.db;
    return {
      ...keyFields(Buffer.from(id.slice(id.indexOf(" ") + 1), "latin1"), call),
      db: db === call.scope.db ? undefined : db,
      share: rounded(rate / total),
      per_second: rounded(rate),
      command: showCommands(own, 1, rate)[0]?.command,
      client: showClients(own, 1, rate, call)[0],
    };
  });
}

function showPatterns(uses: SeenCommand[], total: number, call: RedisCall): Reply[] {
  const patterns = createPatterns();
  // Patterns are inferred from distinct names, and a tally's bytes here hold the rate.
  const rates = new Map<string, number>();
  for (const { keys, rate } of uses) {
    for (const name of keys.map(nameTextOf)) rates.set(name, (rates.get(name) ?? 0) + rate / keys.length);
  }
  for (const [name, rate] of rates) {
    addKey(patterns.tallyOf(name, rate), name, rate);
    patterns.compact();
  }
  return topOf(patterns.result(), LISTED.patterns, ([, { bytes }]) => bytes).map(([shape, tally]) => {
    const { pattern, match } = labelFor(shape, tally, true, call.masks);
    return {
      pattern,
      match: match === pattern ? undefined : match,
      keys: tally.keys,
      share: rounded(tally.bytes / total),
    };
  });
}

/** HOTKEYS counts inside Redis, and sends no command anywhere. */
async function byHand(server: CheckedServer): Promise<string> {
  const { call, node, cli } = server;
  const [known] = await ask(call, [["COMMAND", "INFO", "HOTKEYS"]], { node, db: 0 });
  if (Array.isArray(known) && known[0]) {
    const start = cli("HOTKEYS", "START", "METRICS", "2", "CPU", "NET", "DURATION", "10");
    return `${start}, and ten seconds later ${cli("HOTKEYS", "GET")}.`;
  }
  const isCounted = (await optional(server.info()))?.text.maxmemory_policy?.endsWith("lfu");
  return isCounted ? `${cli("--hotkeys")}.` : `${cli("MONITOR")} on the server's own host, for a second or two.`;
}

function hintOnNothing(glob: string, seen: number): string {
  if (glob === "*" || seen === 0) return "No such command came in that time. Call again with more seconds.";
  return "No command had a key that matches. match must fit the whole key: add * to it, or call again with more seconds.";
}

export function watchTraffic(call: RedisCall, glob: string, seconds: number): Promise<Reply> {
  // It refuses a glob that is too costly, or outside the prefix.
  narrowPattern(glob, call.settings);
  return withPrimaries(call, byHand, async (servers) => {
    const watched = await measure(servers);
    // Only now, since listing many clients would count as traffic.
    const before = await Promise.all(servers.map((server) => optional(server.clientList())));
    const all = watched.map((each) => ({ ...each, bytesPerSecond: monitorBytesPerSecond(each.info) }));
    const heard = await listenTo(all, seconds);
    // Before Redis 7, MONITOR does not show a new connection naming itself.
    const after = await Promise.all(servers.map(({ node }) => optional(serverAt(call, node, 0).clientList())));
    const uses = heard.flatMap((each, at) => usesOf(each, [before[at], after[at]], call, glob));
    const total = rateOf(uses);
    const matched = uses.filter(({ isMatch }) => isMatch);
    const notes = notesOnEnd(heard);
    return {
      seconds: rounded(Math.max(...heard.map((each) => each.seconds))),
      commands_seen: uses.length,
      commands_per_second: rounded(total),
      matched_share: glob === "*" ? undefined : rounded(rateOf(matched) / (total || 1)),
      hot_keys: showHotKeys(matched, total, call),
      patterns: showPatterns(matched, total, call),
      commands: showCommands(matched, LISTED.commands, total),
      clients: showClients(matched, LISTED.clients, total, call),
      notes: notes.length > 0 ? notes : undefined,
      hint: matched.length === 0 ? hintOnNothing(glob, uses.length) : undefined,
    };
  });
}
