import { MB } from "../../../core/format.ts";
import { sumOf } from "../../../core/totals.ts";
import { ask, layoutOf, type RedisCall } from "../dialect.ts";
import { isInsidePrefix } from "../guard/check.ts";
import { matchesGlob, parseGlob } from "../guard/glob.ts";
import { narrowPattern } from "../guard/pattern.ts";
import { optionalNumber, parseInfo } from "../replies.ts";
import { MAX_STEP, SCAN_START, type ScanPoint, scanFrom, staleCursor, stampOf } from "./scan.ts";

/** The most that one SCAN takes in. Either keeps Redis for a few milliseconds. */
const STEP = { keys: 4_000, nameBytes: MB };
/** For all primaries of a cluster together. */
const MAX_PAGE_KEYS = 16_000;
/** The first step where INFO does not say how large keys are, and how fast steps then grow. */
const FIRST_STEP = 16;
const GROWTH = 8;

/** The scan of one primary. */
type Leg = {
  node: string;
  stamp: string;
  point?: ScanPoint;
  /** The keys that the server went through, whether or not they matched. */
  visited: number;
  total?: number;
  /** The COUNT of the next step. */
  count: number;
};

/**
 * A scan of all primaries that keeps them abreast, so that what it has seen at any moment is a fair sample, and that
 * knows how far it has come. A scan of one primary after another gives neither.
 */
export type Sweep = { match: string; legs: Leg[] };

function countFor(nameBytes: number): number {
  return Math.max(1, Math.min(STEP.keys, Math.floor(STEP.nameBytes / nameBytes)));
}

export async function startSweep(call: RedisCall, pattern: string): Promise<Sweep> {
  const match = narrowPattern(pattern, call.settings);
  const layout = await layoutOf(call, true);
  const legs = layout.primaries.map(async (node): Promise<Leg> => {
    const [stamp, [size, info]] = await Promise.all([
      stampOf(call, layout, node),
      ask(call, layout.version ? [["DBSIZE"], ["INFO", "memory"]] : [["DBSIZE"]], { node }),
    ]);
    const total = optionalNumber(size);
    // On average a name is no longer than the memory that there is for each key.
    const count = countFor(Number(parseInfo(String(info)).memory?.used_memory) / Number(total)) || FIRST_STEP;
    return { node, stamp, point: SCAN_START, visited: 0, total, count };
  });
  return { match, legs: await Promise.all(legs) };
}

/** Throws if a server has restarted, or keys have moved, since the start. */
export async function requireUnchanged(call: RedisCall, { legs }: Sweep): Promise<void> {
  const layout = await layoutOf(call, true);
  const stamps = await Promise.all(layout.primaries.map((node) => stampOf(call, layout, node)));
  if (stamps.length !== legs.length || stamps.some((stamp, at) => stamp !== legs[at]?.stamp)) throw staleCursor();
}

export function isFinished({ legs }: Sweep): boolean {
  return legs.every(({ point }) => !point);
}

/** All keys on the servers, matching or not. Undefined if DBSIZE is denied. */
export function sizeOf({ legs }: Sweep): number | undefined {
  return legs.some(({ total }) => total === undefined) ? undefined : sumOf(legs, ({ total = 0 }) => total);
}

function shareOf({ point, visited, total }: Leg): number {
  return point ? Math.min(visited / (total || Infinity), 0.999) : 1;
}

/** How much of the keyspace has been seen, from 0 to 1. Undefined if that cannot be known. */
export function coverageOf(sweep: Sweep): number | undefined {
  if (isFinished(sweep)) return 1;
  const total = sizeOf(sweep);
  return total ? Math.min(sumOf(sweep.legs, (leg) => shareOf(leg) * (leg.total ?? 0)) / total, 0.999) : undefined;
}

async function stepOn(call: RedisCall, leg: Leg, match: string, count: number): Promise<Buffer[]> {
  // Redis pays for long names that MATCH hides from us, so until names have proved short they are matched here.
  const isFiltered = match !== "*" && leg.count === STEP.keys;
  let names: Buffer[] = [];
  let asked = 0;
  leg.point = await scanFrom(leg.point ?? SCAN_START, {
    async fetch(at, offered) {
      // Less than a full step is offered after a reply that was too large.
      asked = Math.ceil((count * offered) / MAX_STEP);
      const command = ["SCAN", at, "MATCH", isFiltered ? match : "*", "COUNT", String(asked)];
      return (await ask(call, [command], { node: leg.node }))[0];
    },
    take(found) {
      names = found;
      return found.length;
    },
    wanted: () => Number.MAX_SAFE_INTEGER,
    leaveOut: () => {},
    deadline: 0,
    signal: call.signal,
  });
  // COUNT is about how many keys the server looks at before it applies MATCH.
  const visited = isFiltered ? Math.max(asked, names.length) : names.length;
  leg.visited += visited;
  const fitting = countFor(sumOf(names, ({ length }) => length) / visited || 1);
  leg.count = Math.min(fitting, Math.max(leg.count, GROWTH * asked));
  const glob = isFiltered ? [] : parseGlob(Buffer.from(match));
  return names.filter((name) => isInsidePrefix(name, call.settings) && (isFiltered || matchesGlob(glob, name)));
}

/** One round trip, which takes every primary to the same share of its keys. Gives the names inside the prefix. */
export async function step(call: RedisCall, sweep: Sweep): Promise<Buffer[]> {
  const legs = sweep.legs.filter(({ point }) => point);
  const most = Math.ceil(MAX_PAGE_KEYS / legs.length);
  const reachOf = ({ visited, count, total }: Leg): number => (visited + Math.min(count, most)) / (total || 1);
  const share = Math.min(...legs.map(reachOf));
  const pages = legs.map((leg) => {
    const behind = share >= 1 || !leg.total ? Infinity : Math.round(share * leg.total - leg.visited);
    return stepOn(call, leg, sweep.match, Math.max(1, Math.min(leg.count, most, behind)));
  });
  return (await Promise.all(pages)).flat();
}

/**
 * Gives what `read` makes of each page of names, in order. The next SCAN and the reads of the page before share a round
 * trip, and Redis works on one page while the caller works on another. It scans on while `goesOn`, and every page that
 * was scanned is given: a caller that leaves the loop early loses keys.
 */
export async function* pagesOf<Page>(
  call: RedisCall,
  sweep: Sweep,
  goesOn: () => boolean,
  read: (keys: Buffer[]) => Promise<Page>,
): AsyncGenerator<Page> {
  let earlier: Promise<Page> | undefined;
  for (let scanning = isFinished(sweep) ? undefined : step(call, sweep); scanning; ) {
    const keys: Buffer[] = await scanning;
    // The next step goes out first, so that it does not wait behind this page's reads.
    scanning = !isFinished(sweep) && !call.signal.aborted && goesOn() ? step(call, sweep) : undefined;
    const page = read(keys);
    // A failure surfaces where the promise is awaited. Until then it must not count as unhandled.
    for (const pending of [scanning, page]) pending?.catch(() => {});
    if (earlier) yield await earlier;
    earlier = page;
  }
  if (earlier) yield await earlier;
}
