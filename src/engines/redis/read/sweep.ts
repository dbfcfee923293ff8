import { sumOf } from "../../../core/totals.ts";
import { layoutOf, type RedisCall } from "../dialect.ts";
import { isInsidePrefix } from "../guard/check.ts";
import { narrowPattern } from "../guard/pattern.ts";
import { SCAN_START, type ScanPoint, scanFrom, staleCursor } from "../keys/paging/scan.ts";
import { scanStampOf } from "./keys.ts";
import { type Scanner, scanKeys, scannerOf } from "./scanner.ts";

/** For all primaries of a cluster together. */
const MAX_PAGE_KEYS = 16_000;

/** The scan of one primary. */
type Leg = Scanner & {
  stamp: string;
  point?: ScanPoint;
  /** The keys that the server went through, whether or not they matched. */
  visited: number;
  total?: number;
};

/**
 * A scan of all primaries that keeps them abreast, so that what it has seen at any moment is a fair sample, and that
 * knows how far it has come. A scan of one primary after another gives neither.
 */
export type Sweep = { match: string; legs: Leg[] };

export async function startSweep(call: RedisCall, pattern: string): Promise<Sweep> {
  const match = narrowPattern(pattern, call.settings);
  const layout = await layoutOf(call, true);
  const legs = layout.primaries.map(async (node): Promise<Leg> => {
    const [stamp, scanner] = await Promise.all([scanStampOf(call, layout, node), scannerOf(call, node)]);
    return { ...scanner, stamp, point: SCAN_START, visited: 0 };
  });
  return { match, legs: await Promise.all(legs) };
}

/** Throws if a server has restarted, or keys have moved, since the start. */
export async function requireUnchanged(call: RedisCall, { legs }: Sweep): Promise<void> {
  const layout = await layoutOf(call, true);
  const stamps = await Promise.all(layout.primaries.map((node) => scanStampOf(call, layout, node)));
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
  let names: Buffer[] = [];
  leg.point = await scanFrom(leg.point ?? SCAN_START, {
    async fetch(at, offered) {
      const step = await scanKeys(call, leg, { at, count: offered, match });
      leg.visited += step.visited;
      return [step.next, step.names];
    },
    take(found) {
      names = found;
      return found.length;
    },
    wanted: () => Number.MAX_SAFE_INTEGER,
    most: () => count,
    leaveOut: () => {},
    deadline: 0,
    signal: call.signal,
  });
  return names.filter((name) => isInsidePrefix(name, call.settings));
}

/** One round trip, which takes every primary to the same share of its keys. Gives the names inside the prefix. */
export async function step(call: RedisCall, sweep: Sweep): Promise<Buffer[]> {
  const legs = sweep.legs.filter(({ point }) => point);
  const most = Math.ceil(MAX_PAGE_KEYS / legs.length);
  const reachOf = (leg: Leg): number => (leg.visited + Math.min(leg.most, most)) / (leg.total || 1);
  const share = Math.min(...legs.map(reachOf));
  const pages = legs.map((leg) => {
    const behind = share >= 1 || !leg.total ? Infinity : Math.round(share * leg.total - leg.visited);
    return stepOn(call, leg, sweep.match, Math.max(1, Math.min(leg.most, most, behind)));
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
