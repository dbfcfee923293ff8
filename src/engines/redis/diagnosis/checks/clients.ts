import { count, MB, size } from "../../../../core/format.ts";
import type { Reply } from "../../../../core/tool.ts";
import { topOf } from "../../../../core/totals.ts";
import { clientName, hostOf, showClient } from "../client.ts";
import { type Fields, type Found, found, optional, type Server } from "../server.ts";

const IDLE_SECONDS = 300;
const BIG_BUFFER = 4 * MB;

/** Who holds the most connections. Names that differ only in a number count as one. */
function sourcesOf(clients: Fields[], { call }: Server): Reply[] {
  const sources = Map.groupBy(clients, (client) => `${hostOf(client)} ${client.name?.replace(/\d+/g, "")}`);
  return topOf(sources.values(), 3, ({ length }) => length).map(([first = {}, ...others]) => ({
    host: hostOf(first),
    name: clientName(first.name, call),
    connections: others.length + 1,
    last_command: first.cmd,
  }));
}

async function connections(server: Server): Promise<Found[]> {
  const info = await server.info();
  const [connected, rejected] = [info.number("connected_clients"), info.number("rejected_connections")];
  const limit = info.number("maxclients") || Number(await optional(server.config("maxclients")));
  const isNear = connected >= limit * 0.8;
  if (!isNear && !(rejected > 0)) return [];
  const isFull = connected >= limit * 0.95 || info.rate("rejected_connections") > 0;
  const sources = sourcesOf((await optional(server.clients())) ?? [], server);
  return found(
    isFull ? "critical" : isNear || info.number("uptime_in_seconds") < 86_400 ? "warning" : "info",
    `${count(connected, "client is", "clients are")} connected${limit ? `, of at most ${limit}` : ""}, and ${count(rejected, "connection has", "connections have")} been rejected.`,
    { connected, maxclients: limit || undefined, rejected_connections: rejected, sources },
    "Fix the pool of the first client in evidence.sources, or raise maxclients.",
  );
}

async function buffers(server: Server): Promise<Found[]> {
  const bytesOf = ({ omem, qbuf, "multi-mem": queued }: Fields): number =>
    Number(omem) + Number(qbuf) + Number(queued ?? 0);
  const large = (await server.clients()).filter((client) => bytesOf(client) >= BIG_BUFFER);
  return topOf(large, 3, bytesOf).flatMap((client) => {
    const isOutput = Number(client.omem) > bytesOf(client) / 2;
    const role = /O/.test(client.flags ?? "")
      ? "MONITOR client"
      : /S/.test(client.flags ?? "")
        ? "replica"
        : /P/.test(client.flags ?? "")
          ? "subscriber"
          : "client";
    return found(
      bytesOf(client) >= 256 * MB ? "critical" : "warning",
      isOutput
        ? `A ${role} does not read its replies fast enough, and its output buffer holds ${size(bytesOf(client))}.`
        : `A ${role} has sent ${size(bytesOf(client))} that has not run yet: a huge value, pipeline or open MULTI.`,
      { client: showClient(client, server.call), buffer_bytes: bytesOf(client) },
      "Fix that client, or end it with CLIENT KILL ID in redis-cli. client-output-buffer-limit and maxmemory-clients cap buffers.",
    );
  });
}

async function monitors(server: Server): Promise<Found[]> {
  const watching = (await server.clients()).filter(({ flags }) => flags?.includes("O"));
  if (watching.length === 0) return [];
  return found(
    "warning",
    `${count(watching.length, "client runs", "clients run")} MONITOR, which copies every command and slows Redis.`,
    { clients: watching.slice(0, 3).map((client) => showClient(client, server.call)) },
    "Stop it, or end it with CLIENT KILL ID in redis-cli.",
  );
}

async function idle(server: Server): Promise<Found[]> {
  const all = await server.clients();
  // Blocked workers, subscribers and replicas are idle by design.
  const unused = all.filter(({ idle: seconds, flags }) => Number(seconds) > IDLE_SECONDS && flags === "N");
  if (unused.length < 500 || unused.length < all.length / 2) return [];
  return found(
    "warning",
    `${count(unused.length, "connection")} of ${all.length} have been idle for over 5 min, which looks like a leak.`,
    { sources: sourcesOf(unused, server) },
    "Fix the pool of the first client in evidence.sources. The setting timeout closes idle connections.",
  );
}

async function churn(server: Server): Promise<Found[]> {
  const info = await server.info();
  const rate = info.rate("total_connections_received");
  if (!(rate >= 50 && info.rate("total_commands_processed") < rate * 20)) return [];
  const young = ((await optional(server.clients())) ?? []).filter(({ age }) => Number(age) <= 1);
  return found(
    "warning",
    `Clients open ${count(rate, "new connection")} a second, and use each for only a few commands.`,
    { per_second: Math.round(rate), sources: sourcesOf(young, server) },
    "Have that application keep its connections in a pool.",
  );
}

async function dropped(server: Server): Promise<Found[]> {
  const info = await server.info();
  const total = info.number("client_output_buffer_limit_disconnections") + (info.number("evicted_clients") || 0);
  if (!(total > 0)) return [];
  return found(
    info.number("uptime_in_seconds") < 86_400 ? "warning" : "info",
    `Redis has cut off ${count(total, "client")} whose buffers grew too large. A subscriber loses messages that way.`,
    { disconnections: total },
    "Redis's log names them. Make them read faster, or raise client-output-buffer-limit.",
  );
}

async function paused(server: Server): Promise<Found[]> {
  const { paused_actions: actions = "none", paused_reason: reason } = (await server.info()).text;
  if (actions === "none") return [];
  const next = "If no failover is under way, run CLIENT UNPAUSE in redis-cli.";
  return found("critical", "Clients are paused, so their writes wait.", { actions, reason }, next);
}

export const clients = [connections, buffers, monitors, idle, churn, dropped, paused];
