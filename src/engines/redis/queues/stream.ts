import { count, duration } from "../../../core/format.ts";
import type { Reply } from "../../../core/tool.ts";
import { sumOf, topOf } from "../../../core/totals.ts";
import type { Resp } from "../command.ts";
import { askIfSmall } from "../diagnosis/ask-if-small.ts";
import { shortName } from "../diagnosis/names.ts";
import { type Found, found } from "../diagnosis/server.ts";
import { ask } from "../dialect.ts";
import { numberOf, optionalNumber, pairsOf } from "../replies.ts";
import { type Context, type Inspect, severityOf, WATCH_MS } from "./queue.ts";
import { ageOf, type Consumer, compareIds, type Group, groupRecords, readGroup } from "./stream-state.ts";

const MAX_GROUPS = 10;
const SHOWN = 5;
const DEEP = 1_000;
const POISON_DELIVERIES = 5;
const UNTRIMMED = 100_000;
const CLAIM = "Have a live consumer take them over with XAUTOCLAIM, which redis_execute can run.";

type Stream = { length: number; added?: number; firstId?: string };

function showConsumer({ name, pending, idleSeconds }: Consumer): Reply {
  return { name: shortName(name), pending, idle_seconds: idleSeconds };
}

function backlog(group: Group, isMoving: boolean, context: Context): Found[] {
  const { lag, consumers, consumerCount, oldestUnreadSeconds: waited = 0 } = group;
  const isOld = waited >= context.staleSeconds;
  if (lag === 0 || !(isOld || lag >= DEEP || consumerCount === 0)) return [];
  const isUnattended =
    !isMoving && consumers.filter(({ idleSeconds }) => idleSeconds >= context.staleSeconds).length === consumerCount;
  const cause = isMoving
    ? "Its consumers are reading, but are behind."
    : consumerCount === 0
      ? "It has no consumer."
      : isUnattended
        ? "All of its consumers are silent."
        : "No consumer took an entry in half a second.";
  return found(
    isUnattended ? severityOf(waited, context) : isMoving && !isOld ? "info" : "warning",
    `A group has not read ${group.lagIsLowerBound ? "at least " : ""}${count(lag, "entry", "entries")}${waited > 0 ? `, the oldest for ${duration(waited)}` : ""}. ${cause}`,
    { lag, consumers: consumerCount },
    isMoving
      ? "Add consumers, or make them faster."
      : "Start or restart its consumers. If nothing uses the group, XGROUP DESTROY removes it.",
  );
}

function stuckEntries({ consumers, oldestPending }: Group, context: Context): Found[] {
  const dead = consumers.filter(({ pending, idleSeconds }) => pending > 0 && idleSeconds >= context.staleSeconds);
  const silence = Math.min(...dead.map(({ idleSeconds }) => idleSeconds));
  const old = oldestPending.filter(
    ({ idleSeconds, consumer }) =>
      idleSeconds >= context.staleSeconds && !dead.some(({ name }) => name.equals(consumer)),
  );
  const [oldest] = topOf(old, 1, ({ idleSeconds }) => idleSeconds);
  const findings: Found[] = [];
  if (dead.length > 0) {
    const held = count(
      sumOf(dead, ({ pending }) => pending),
      "pending entry",
      "pending entries",
    );
    const summary = `${count(dead.length, "consumer looks", "consumers look")} dead: silent for ${duration(silence)} or more, with ${held} that no other consumer will get.`;
    const evidence = { dead_consumers: topOf(dead, SHOWN, ({ pending }) => pending).map(showConsumer) };
    findings.push(...found(severityOf(silence, context), summary, evidence, `${CLAIM} Only then XGROUP DELCONSUMER.`));
  }
  if (oldest) {
    const summary = `At least ${count(old.length, "entry was", "entries were")} delivered up to ${duration(oldest.idleSeconds)} ago and never acknowledged.`;
    const evidence = { consumer: shortName(oldest.consumer), id: oldest.id, idle_seconds: oldest.idleSeconds };
    findings.push(...found("warning", summary, evidence, `Check that the consumer calls XACK on every path. ${CLAIM}`));
  }
  return findings;
}

function poison({ oldestPending }: Group): Found[] {
  const repeated = oldestPending.filter(({ deliveries }) => deliveries >= POISON_DELIVERIES);
  const [worst] = topOf(repeated, 1, ({ deliveries }) => deliveries);
  if (!worst) return [];
  return found(
    "warning",
    `${count(repeated.length, "entry keeps", "entries keep")} coming back, with up to ${worst.deliveries} deliveries: handling probably fails.`,
    { id: worst.id, deliveries: worst.deliveries, consumer: shortName(worst.consumer) },
    "Read it with redis_query: XRANGE key id id. Then move it to a dead-letter stream and XACK it.",
  );
}

function trimmedAway(group: Group, { length, added, firstId }: Stream): Found[] {
  if (!firstId) return [];
  const isBehind = compareIds(group.lastDelivered, firstId) < 0;
  const unread = isBehind ? Math.max(0, Number(added) - length - Number(group.entriesRead)) || 0 : 0;
  const pending = group.oldestPending.filter(({ id }) => compareIds(id, firstId) < 0).length;
  if (unread + pending === 0) return [];
  return found(
    "warning",
    `At least ${count(unread + pending, "entry was", "entries were")} trimmed away before a group had dealt with them.`,
    { never_read: unread, never_acknowledged: pending },
    "They are lost. Raise MAXLEN, or trim with MINID below what every group has acknowledged.",
  );
}

function untrimmed({ length, added = length }: Stream, groups: Group[]): Found[] {
  if (length < UNTRIMMED || added > length || groups.some(({ lag }) => lag > length / 2)) return [];
  const summary = `The stream holds ${count(length, "entry", "entries")} and seems never to be trimmed. XACK frees no memory.`;
  return found("warning", summary, { length }, "Add MAXLEN ~ to the producer's XADD, or run XTRIM with redis_execute.");
}

function showGroup(group: Group, isMoving: boolean): Reply {
  const busiest = topOf(group.consumers, SHOWN, ({ pending }) => pending);
  return {
    name: shortName(group.name),
    [group.lagIsLowerBound ? "lag_at_least" : "lag"]: group.lag,
    oldest_unread_seconds: group.oldestUnreadSeconds,
    reading: group.lag > 0 ? isMoving : undefined,
    last_delivered_id: group.lastDelivered,
    pending: group.pending,
    oldest_pending_id: group.oldestPending[0]?.id,
    oldest_pending_idle_seconds: group.oldestPending[0]?.idleSeconds,
    consumer_count: group.consumerCount,
    consumers: busiest.map(showConsumer),
  };
}

export const inspectStream: Inspect = async (key, context) => {
  const { call, now } = context;
  const length = numberOf((await ask(call, [["XLEN", key]]))[0]);
  const [details] = (await askIfSmall(call, [["XINFO", "STREAM", key]])) ?? [];
  const info = pairsOf(Array.isArray(details) ? details : []);
  const firstId = (info.get("first-entry") as Resp[] | null)?.[0]?.toString();
  const stream = { length, added: optionalNumber(info.get("entries-added")), firstId };
  const records = await groupRecords(call, key);
  const worst = topOf(records, MAX_GROUPS, (record) => Number(record.get("pending")) + Number(record.get("lag") ?? 1));
  const groups: Group[] = [];
  for (const record of worst) groups.push(await readGroup(call, key, record, now));

  const isBehind = groups.some(({ lag }) => lag > 0);
  const later = isBehind ? await Bun.sleep(WATCH_MS).then(() => groupRecords(call, key)) : [];
  const isMoving = ({ name, lastDelivered }: Group): boolean =>
    later.some(
      (record) => name.equals(record.get("name") as Buffer) && `${record.get("last-delivered-id")}` !== lastDelivered,
    );
  const findings = groups.flatMap((group) =>
    [
      ...backlog(group, isMoving(group), context),
      ...stuckEntries(group, context),
      ...poison(group),
      ...trimmedAway(group, stream),
    ].map((finding) => ({ ...finding, evidence: { group: shortName(group.name), ...finding.evidence } })),
  );
  const lastId = info.get("last-generated-id")?.toString();
  return {
    state: {
      length,
      newest_entry_seconds: lastId && ageOf(lastId, now),
      group_count: records.length,
      groups: groups.map((group) => showGroup(group, isMoving(group))),
    },
    findings: [...findings, ...untrimmed(stream, groups)],
    unchecked:
      records.length > MAX_GROUPS ? [`Only the ${MAX_GROUPS} groups that are furthest behind were inspected.`] : [],
  };
};
