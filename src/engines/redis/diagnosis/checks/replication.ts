import { count, duration, MB, size } from "../../../../core/format.ts";
import { type Found, fieldsOf, found, type Server } from "../server.ts";

const LAG = { seconds: 5, bytes: 16 * MB };

async function link(server: Server): Promise<Found[]> {
  const { text, number } = await server.info();
  if (text.role !== "slave" || text.master_link_status === "up") return [];
  const evidence = { primary: `${text.master_host}:${text.master_port}` };
  if (text.master_sync_in_progress === "1") {
    const summary = "This replica is copying all data from its primary, and serves old data or none until it is done.";
    return found("warning", summary, evidence, "Call redis_diagnose again in a minute.");
  }
  const seconds = number("master_link_down_since_seconds");
  return found(
    "critical",
    `This replica's link to its primary is down${seconds >= 0 && seconds < 1e9 ? `, for ${duration(seconds)}` : ""}, so its data is stale.`,
    evidence,
    "Check that evidence.primary is up and in reach, and that masterauth is right. The replica's log gives the cause.",
  );
}

async function replicas(server: Server): Promise<Found[]> {
  const { text, number } = await server.info();
  const lines = Object.entries(text).filter(([field]) => /^slave\d+$/.test(field));
  return lines.flatMap(([, line]) => {
    const { ip, port, state, offset, lag } = fieldsOf(line);
    const behind = number("master_repl_offset") - Number(offset);
    const evidence = { replica: `${ip}:${port}`, state, silent_seconds: Number(lag), behind_bytes: behind };
    if (state !== "online") {
      const next = "If this lasts or repeats, raise repl-backlog-size and the replica's client-output-buffer-limit.";
      return found("warning", "A replica is in a full sync, and cannot take over until it is done.", evidence, next);
    }
    if (Number(lag) < LAG.seconds && behind < LAG.bytes) return [];
    return found(
      Number(lag) >= 30 ? "critical" : "warning",
      `A replica lags by ${size(behind)}, and last answered ${duration(Number(lag))} ago. A failover now would lose those writes.`,
      evidence,
      "Check the CPU, slow commands and network of evidence.replica.",
    );
  });
}

async function tooFewReplicas(server: Server): Promise<Found[]> {
  const { text, number } = await server.info();
  if (text.role !== "master" || !("min_slaves_good_slaves" in text)) return [];
  const [good, needed] = [number("min_slaves_good_slaves"), Number(await server.config("min-slaves-to-write"))];
  if (!(good < needed)) return [];
  return found(
    "critical",
    `Every write fails with NOREPLICAS: min-replicas-to-write is ${needed}, and ${count(good, "replica is", "replicas are")} in step.`,
    { good_replicas: good, min_replicas_to_write: needed },
    "Bring the replicas back, or lower min-replicas-to-write.",
  );
}

async function resyncs(server: Server): Promise<Found[]> {
  const { number } = await server.info();
  const failed = number("sync_partial_err");
  if (!(failed >= 3 + number("connected_slaves"))) return [];
  return found(
    failed > number("uptime_in_days") ? "warning" : "info",
    `Replicas could not resume ${count(failed, "time")}, and copied all data again.`,
    { full_syncs: number("sync_full"), backlog_bytes: number("repl_backlog_size") },
    "Raise repl-backlog-size to cover a few minutes of writes.",
  );
}

export const replication = [link, replicas, tooFewReplicas, resyncs];
