import type { Reply } from "../../../../core/dialect.ts";
import { MB } from "../../../../core/format.ts";
import type { Command, Resp } from "../../command.ts";
import { scanStepOf } from "../../replies.ts";
import { askOne, bytesFor, type CollectionReading, type Slice, stepOf } from "./reading.ts";
import { pointOf, positionOfScan, SCAN_MS, SCAN_START, type Scan, scanFrom, staleCursor } from "./scan.ts";

// Collections that are read by a scan, in no order.

export function scanCommand(name: string, { key, view }: CollectionReading, at: string, step: number): Command {
  return [name, key, at, ...(view.match ? ["MATCH", view.match] : []), "COUNT", String(step)];
}

export function scanStep(name: string, reading: CollectionReading, at: string, step: number): Promise<Resp> {
  return askOne(reading, scanCommand(name, reading, at, step), bytesFor(reading, step));
}

/** A step of HSCAN or ZSCAN without what follows each name, which goes into `values`. */
export function namesOnly(reply: Resp, values?: Map<Buffer, Buffer | undefined>): Resp {
  const { next, items } = scanStepOf(reply);
  const names = items.filter((_, at) => at % 2 === 0);
  for (const [at, name] of names.entries()) values?.set(name, items[2 * at + 1]);
  return [next, names];
}

export async function scanPage(
  reading: CollectionReading,
  own: Pick<Scan, "fetch" | "take">,
  shown: () => Reply,
): Promise<Slice> {
  const { page, from, signal } = reading;
  const [stamp = await reading.stamp(), ...rest] = from ?? [];
  const point = await scanFrom(from ? pointOf(rest) : SCAN_START, {
    ...own,
    wanted: () => page.wanted() && stepOf(reading),
    most: () => MB / (reading.elementBytes ?? 1),
    leaveOut: (count) => void page.leaveOut({ elements: count }),
    deadline: performance.now() + SCAN_MS,
    signal,
  });
  if (stamp !== (await reading.stamp())) throw staleCursor();
  return point
    ? { shown: { ...shown(), degraded: true }, next: [stamp, ...positionOfScan(point)] }
    : { shown: shown() };
}
