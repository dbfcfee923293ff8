import { count } from "../../../../core/format.ts";
import type { Reply } from "../../../../core/tool.ts";
import { sumOf, topOf } from "../../../../core/totals.ts";
import { type Heard, layoutOf, type RedisCall } from "../../dialect.ts";
import { matchesGlob, parseGlob } from "../../guard/glob.ts";
import { keywordOf } from "../../guard/parse.ts";
import { checkChannels } from "../../guard/pattern.ts";
import { bufferPairsOf, buffersOf } from "../../replies.ts";
import type { Info } from "../info.ts";
import { showShort } from "../names.ts";
import { type CheckedServer, optional, serverAt } from "../server.ts";
import {
  type Listening,
  listenTo,
  measure,
  monitorBytesPerSecond,
  notesOnEnd,
  rounded,
  type Watched,
  withPrimaries,
} from "./listening.ts";
import { parseMonitorLine } from "./monitor-line.ts";

const LISTED = { channels: 20, messages: 5, messageChars: 400 };
/** PUBSUB CHANNELS goes through every channel, and this many take it a few milliseconds. */
const MAX_CHANNELS = 5_000;
/** What a message gains on its way to a subscriber, and what a keyspace notification takes. */
const MESSAGE_BYTES = { frame: 50, notification: 200 };
const COMMANDS = { plain: ["CHANNELS", "NUMSUB"], sharded: ["SHARDCHANNELS", "SHARDNUMSUB"] } as const;

type ChannelKind = keyof typeof COMMANDS;
type PubSubChannel = {
  name: Buffer;
  kind: ChannelKind;
  subscribers: number;
  messages: number;
  rate: number;
  last?: Buffer;
};
type PubSubMessage = { name: Buffer; payload: Buffer };

function callsOf(info: Info, command: string): number {
  return info.rate(`cmdstat_${command}`, "calls") || 0;
}

/** A cluster hands every PUBLISH to all its nodes, but a keyspace notification stays where it arose. */
async function listeningsOf(watched: Watched[], glob: string): Promise<Listening[]> {
  const published = sumOf(watched, ({ info }) => {
    const calls = callsOf(info, "publish");
    return calls > 0 ? info.rate("total_net_input_bytes") + calls * MESSAGE_BYTES.frame : 0;
  });
  const each = watched.map(async (own, at): Promise<Listening[]> => {
    const { server, info } = own;
    const notifies = (await optional(server.config("notify-keyspace-events"))) !== "";
    const notified = notifies ? info.rate("total_commands_processed") * MESSAGE_BYTES.notification : 0;
    return [
      ...(at === 0 || notifies ? [{ ...own, channels: glob, bytesPerSecond: published + notified }] : []),
      // No pattern takes a shard channel, and SSUBSCRIBE would change a count that libraries rely on.
      ...(callsOf(info, "spublish") > 0 ? [{ ...own, bytesPerSecond: monitorBytesPerSecond(info) }] : []),
    ];
  });
  return (await Promise.all(each)).flat();
}

function messagesOf({ messages, channels }: Listening & Heard, isFirst: boolean): PubSubMessage[] {
  return messages.flatMap((message): PubSubMessage[] => {
    if (channels !== undefined) {
      const [, , name, payload] = buffersOf(message);
      return name && payload && (isFirst || name.indexOf("__key") === 0) ? [{ name, payload }] : [];
    }
    const [command, name, payload] = (message instanceof Buffer && parseMonitorLine(message)?.command) || [];
    return keywordOf(command) === "SPUBLISH" && name && payload ? [{ name, payload }] : [];
  });
}

function channelCount(info: Info, kind: ChannelKind): number {
  return info.number(kind === "plain" ? "pubsub_channels" : "pubsubshard_channels") || 0;
}

/** Of every channel where they are few, and otherwise of those that were heard. */
async function subscribersOn(
  { server, info }: Watched,
  kind: ChannelKind,
  glob: string,
  heard: Buffer[],
): Promise<[Buffer, number][]> {
  const [list, countOf] = COMMANDS[kind];
  const all = channelCount(info, kind);
  if (all === 0) return [];
  const names = all <= MAX_CHANNELS ? buffersOf(await server.read("PUBSUB", list, glob)) : heard;
  if (names.length === 0) return [];
  return bufferPairsOf(await server.read("PUBSUB", countOf, ...names)).map(([name, amount]) => [
    name,
    Number(String(amount)),
  ]);
}

function showMessage({ name, last }: PubSubChannel, call: RedisCall): Reply[] {
  if (!last) return [];
  const limits = { maxChars: LISTED.messageChars, maxBytes: 2 * LISTED.messageChars };
  const { shown, used, length, decoded } = call.masks.show(last, [name], { ...limits, decode: true });
  const layers = decoded?.length ? decoded : undefined;
  return [
    {
      channel: showShort(call, name),
      message: shown,
      bytes: last.length,
      decoded: layers,
      truncated: used < length || undefined,
    },
  ];
}

export function watchChannels(call: RedisCall, glob: string, seconds: number): Promise<Reply> {
  checkChannels(glob, call.settings);
  const byHand = async ({ cli }: CheckedServer): Promise<string> =>
    `${cli("PSUBSCRIBE", glob)} on the server's own host.`;
  return withPrimaries(call, byHand, async (servers) => {
    const watched = await measure(servers);
    const heard = await listenTo(await listeningsOf(watched, glob), seconds);
    const channels = new Map<string, PubSubChannel>();
    function channelOf(name: Buffer, kind: ChannelKind): PubSubChannel {
      const id = `${kind} ${name.toString("latin1")}`;
      const channel = channels.get(id) ?? { name, kind, subscribers: 0, messages: 0, rate: 0 };
      channels.set(id, channel);
      return channel;
    }

    const pieces = parseGlob(Buffer.from(glob));
    for (const [at, each] of heard.entries()) {
      for (const { name, payload } of messagesOf(each, at === 0).filter(({ name }) => matchesGlob(pieces, name))) {
        const channel = channelOf(name, each.channels === undefined ? "sharded" : "plain");
        channel.messages++;
        channel.rate += 1 / each.seconds;
        channel.last = payload;
      }
    }
    const busiest = topOf(channels.values(), LISTED.channels, ({ rate }) => rate);
    // A cluster's replicas take subscribers too.
    const replicas = (await layoutOf(call)).replicas.map((node) => serverAt(call, node, 0));
    const counted = [
      ...watched,
      ...(await Promise.all(replicas.map((server) => measure([server]).catch(() => [])))).flat(),
    ];
    const counting = counted.flatMap((each) =>
      (["plain", "sharded"] as const).map(async (kind) => {
        const names = busiest.filter((channel) => channel.kind === kind).map(({ name }) => name);
        for (const [name, amount] of await subscribersOn(each, kind, glob, names))
          channelOf(name, kind).subscribers += amount;
      }),
    );
    await Promise.all(counting);

    const ranked = [...channels.values()].sort((a, b) => b.rate - a.rate || b.subscribers - a.subscribers);
    const subscribed = sumOf(counted, ({ info }) => channelCount(info, "plain") + channelCount(info, "sharded"));
    const isUnlisted = counted.some(
      ({ info }) => Math.max(channelCount(info, "plain"), channelCount(info, "sharded")) > MAX_CHANNELS,
    );
    const notes = [
      ...notesOnEnd(heard),
      ...(isUnlisted
        ? [`Listing ${count(subscribed, "channel")} would stall Redis, so only those with messages show.`]
        : []),
    ];
    return {
      seconds: rounded(Math.max(...heard.map((each) => each.seconds))),
      messages_per_second: rounded(sumOf(ranked, ({ rate }) => rate)),
      channels: ranked.slice(0, LISTED.channels).map(({ name, kind, subscribers, messages, rate }) => ({
        channel: showShort(call, name),
        sharded: kind === "sharded" || undefined,
        subscribers,
        messages,
        per_second: rounded(rate),
      })),
      other_channels: ranked.length > LISTED.channels ? ranked.length - LISTED.channels : undefined,
      // Their subscribers are in no channel's count.
      pattern_subscriptions: sumOf(counted, ({ info }) => info.number("pubsub_patterns") || 0),
      messages: ranked.slice(0, LISTED.messages).flatMap((channel) => showMessage(channel, call)),
      notes: notes.length > 0 ? notes : undefined,
    };
  });
}
