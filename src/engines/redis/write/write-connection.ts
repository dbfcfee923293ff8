import { asFailure, type Failure } from "../../../core/failure.ts";
import { inBatches } from "../batches.ts";
import type { Arg, Command, Resp } from "../command.ts";
import type { Connection } from "../driver/connection.ts";
import type { Driver } from "../driver/driver.ts";
import type { Features } from "../driver/features.ts";
import { codeOf, Dropped } from "../errors.ts";
import type { KeyInDb } from "./change.ts";
import type { Turns } from "./per-key-queue.ts";
import { MAX_FETCH_BYTES, type Send } from "./queries.ts";

/** One script or transaction keeps Redis for two or three milliseconds. */
export const SCRIPT = { keys: 250, bytes: 256 * 1024 };
/** One round trip and one flush. */
export const BATCH = { keys: 1_000, bytes: 1024 * 1024 };
/** A request or reply gets a millisecond more than the usual timeout for this many bytes. */
const SLOWEST_BYTES_PER_MS = 100;
const REDIRECT_WAITS_MS = [0, 20, 100, 400, 1_500];

/** What all writes to one environment share. */
export type Writer = {
  driver: Driver;
  timeoutMs: number;
  /** Reads on the connection that all reads share, through the guard. */
  read: Send;
  /** Refuses a command or database that the settings do not allow. Gives the keys that it names. */
  guard(db: number, command: Command): Arg[];
  /** The same for a key that is about to be read and written. */
  guardKey(db: number, key: Arg): void;
  turns: Turns;
  /** Whether keys had an access counter when last seen. */
  isLfu?: boolean;
};

/** A connection that one write has to itself. */
export type WriteConnection = {
  writer: Writer;
  connection: Connection;
  features: Features;
  mayScript: boolean;
  /** `bytes` is about how many travel, in both directions. */
  send(db: number, commands: Command[], bytes?: number): Promise<Resp[]>;
};

function linkOf(writer: Writer, connection: Connection, features: Features): WriteConnection {
  return {
    writer,
    connection,
    features,
    mayScript: features.scripts && features.transactions && !features.isProxy,
    send(db, commands, bytes = 0) {
      const timeoutMs = writer.timeoutMs + Math.round(bytes / SLOWEST_BYTES_PER_MS);
      return connection.send(db, commands, { maxBytes: MAX_FETCH_BYTES, timeoutMs });
    },
  };
}

/** Cuts items into groups that one script or transaction may hold: one database, one slot, and not too much. */
export function inScripts<T extends KeyInDb>(link: WriteConnection, items: T[], weigh: (item: T) => number): T[][] {
  if (items.length < 2 || link.features.isProxy) return items.map((item) => [item]);
  const bySlot = Map.groupBy(items, ({ db, key }) => db * 16_384 + link.writer.driver.slotOf(key));
  return [...bySlot.values()].flatMap((own) =>
    inBatches(own, SCRIPT.keys, SCRIPT.bytes, (item) => weigh(item) + item.key.length),
  );
}

/** The key's slot is moving or has moved, and nothing ran. */
export function isRedirect(replyOrThrown: unknown): boolean {
  return ["MOVED", "ASK", "TRYAGAIN"].includes(codeOf(replyOrThrown) ?? "");
}

type NodeWork<T> = {
  /** The items that are still to do. */
  left(): T[];
  keyOf(item: T): Arg | undefined;
  /** It may throw only while it knows of every item whether it was written. */
  run(link: WriteConnection, items: T[]): Promise<void>;
};

/**
 * Does the work on every primary at once. What met a dead connection or a moving slot is tried again where it now
 * belongs. Gives the failure that stopped it, if any.
 */
export async function onPrimaries<T>(
  writer: Writer,
  features: Features,
  work: NodeWork<T>,
): Promise<Failure | undefined> {
  const { driver } = writer;
  for (let round = 0; ; round++) {
    const { slots } = await driver.topology(round > 0);
    const nodeOf = (item: T): string | undefined => slots?.[driver.slotOf(work.keyOf(item) ?? "")];
    const items = work.left();
    const groups = slots ? [...Map.groupBy(items, nodeOf).values()] : [items];
    const ends = await Promise.allSettled(
      groups.map((own) =>
        driver.withPrimary(own[0] === undefined ? undefined : work.keyOf(own[0]), (connection) =>
          work.run(linkOf(writer, connection, features), own),
        ),
      ),
    );
    const errors: unknown[] = ends.flatMap((end) => (end.status === "rejected" ? [end.reason] : []));
    if (errors.length === 0) return undefined;
    const wait = REDIRECT_WAITS_MS[round];
    const mayPass = (error: unknown): boolean => (error instanceof Dropped ? round === 0 : isRedirect(error));
    const lasting = errors.filter((error) => wait === undefined || !mayPass(error)).map(asFailure);
    if (lasting.length > 0) return lasting.find(({ code }) => code === "outcome_unknown") ?? lasting[0];
    await Bun.sleep(wait ?? 0);
  }
}
