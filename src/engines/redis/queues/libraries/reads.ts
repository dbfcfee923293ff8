import { sumOf } from "../../../../core/totals.ts";
import type { QueueSnapshot } from "../library.ts";
import type { InspectionContext } from "../queue.ts";
import type { QueueReader } from "../reader.ts";
import { type Bytes, secondsSince } from "../stored-values.ts";

// Reads that several libraries have in common.

/** A set of queue names or workers is read up to here. */
export const MAX_MEMBERS = 5_000;

export function setMembersOf(reader: QueueReader, set: Bytes): Promise<Bytes[]> {
  return reader.texts("SRANDMEMBER", set, MAX_MEMBERS);
}

/** The jobs whose time has come, in sorted sets whose score is milliseconds times `scale`. */
export async function overdueIn(
  sets: Bytes[],
  scale: number,
  { reader, now }: InspectionContext,
): Promise<QueueSnapshot["overdue"]> {
  const reads = sets.map((key) =>
    Promise.all([reader.number("ZCOUNT", key, "-inf", Math.floor(now * scale)), reader.scored("ZRANGE", key, 0, 0)]),
  );
  const due = (await Promise.all(reads)).filter(([jobs]) => jobs > 0);
  const ages = due.map(([, [first]]) => (first ? secondsSince(first.score / scale, now) : 0));
  return { jobs: sumOf(due, ([jobs]) => jobs), seconds: Math.max(0, ...ages) };
}

/** Whether the job that is next in each list is still the same after a while. */
export async function standsStill(
  reader: QueueReader,
  lists: Bytes[],
  end: 0 | -1,
  milliseconds: number,
): Promise<boolean> {
  const look = async (): Promise<string> =>
    (await Promise.all(lists.map((list) => reader.text("LINDEX", list, end)))).join("");
  const before = await look();
  await Bun.sleep(milliseconds);
  return before !== "" && before === (await look());
}

/** The lines of a Python traceback that name the error: its class and message. */
export function pythonReason(traceback: string): string {
  const lines = traceback.trimEnd().split("\n");
  const afterFrames = lines.findLastIndex((line) => line.startsWith('  File "')) + 1;
  const start = lines.findIndex((line, at) => at >= afterFrames && !line.startsWith(" "));
  return lines.slice(Math.max(start, 0)).join("\n");
}
