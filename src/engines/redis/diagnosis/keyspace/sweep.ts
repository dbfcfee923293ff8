import { sumOf } from "../../../../core/totals.ts";
import { ask, layoutOf, type RedisCall } from "../../dialect.ts";
import { isInsidePrefix } from "../../guard/check.ts";
import { narrowPattern } from "../../guard/pattern.ts";
import { SCAN_START, type ScanPoint, scanFrom, staleCursor, stampOf } from "../../read/scan.ts";
import { optionalNumber } from "../../replies.ts";

/** One primary. `visited` counts the keys that the server went through, whether or not they matched. */
type Leg = { node: string; stamp: string; point?: ScanPoint; visited: number; total?: number };

/**
 * A scan of all primaries that keeps them abreast, so that what it has seen at any moment is a fair sample, and that
 * knows how far it has come. A scan of one primary after another gives neither.
 */
export type Sweep = { match: string; legs: Leg[] };

async function stampsOf(call: RedisCall): Promise<{ node: string; stamp: string }[]> {
  const layout = await layoutOf(call, true);
  return Promise.all(layout.primaries.map(async (node) => ({ node, stamp: await stampOf(call, layout, node) })));
}

export async function startSweep(call: RedisCall, pattern: string): Promise<Sweep> {
  const match = narrowPattern(pattern, call.settings);
  const legs = (await stampsOf(call)).map(async (leg) => {
    const [total] = await ask(call, [["DBSIZE"]], { node: leg.node });
    return { ...leg, point: SCAN_START, visited: 0, total: optionalNumber(total) };
  });
  return { match, legs: await Promise.all(legs) };
}

/** Throws if a server has restarted, or keys have moved, since the start. */
export async function requireUnchanged(call: RedisCall, { legs }: Sweep): Promise<void> {
  const now = await stampsOf(call);
  if (now.length !== legs.length || now.some(({ stamp }, at) => stamp !== legs[at]?.stamp)) throw staleCursor();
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

/** One step on the primary that is furthest behind. Gives the names inside the prefix. */
export async function step(call: RedisCall, { match, legs }: Sweep): Promise<Buffer[]> {
  const leg = legs.filter(({ point }) => point).reduce((a, b) => (shareOf(b) < shareOf(a) ? b : a));
  let names: Buffer[] = [];
  let asked = 0;
  leg.point = await scanFrom(leg.point as ScanPoint, {
    async fetch(at, count) {
      asked = count;
      return (await ask(call, [["SCAN", at, "MATCH", match, "COUNT", String(count)]], { node: leg.node }))[0];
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
  leg.visited += match === "*" ? names.length : Math.max(asked, names.length);
  return names.filter((name) => isInsidePrefix(name, call.settings));
}
