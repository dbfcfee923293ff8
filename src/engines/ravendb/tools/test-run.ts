import { refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { jsonBytes } from "../../../core/truncate.ts";
import { spellingOf } from "../../../core/values/exact-json.ts";
import type { Masks } from "../../../core/values/masks.ts";
import { NO_DELETES } from "../guard/script.ts";
import { leavesOf, wouldRound } from "../json.ts";
import { describeChange } from "./change.ts";

/** The only things that a patch may do beside changing its own document and reading. */
const SIDE_EFFECTS = ["PutDocument", "IncrementCounter"];

/** The server's script engine rounds the large numbers of any array that a script so much as reads. */
function refuseRounding(before: Reply, after: Reply): void {
  const counts = (document: Reply): Map<string, number> => {
    const found = new Map<string, number>();
    for (const leaf of leavesOf(document)) {
      const spelling = spellingOf(leaf);
      if (spelling && spelling.length > 15) found.set(spelling, (found.get(spelling) ?? 0) + 1);
    }
    return found;
  };
  const [old, next] = [counts(before), counts(after)];
  const appeared = new Set(
    [...next]
      .filter(([spelling, count]) => count > (old.get(spelling) ?? 0) && !(old.has(spelling) && wouldRound(spelling)))
      .map(([spelling]) => Number(spelling)),
  );
  if ([...old.keys()].some((spelling) => wouldRound(spelling) && appeared.has(Number(spelling)))) {
    throw refused(
      "This patch would round a number that has more digits than the server's JavaScript can hold.",
      "Leave that field or array alone, or use preview_put_document, which is exact.",
    );
  }
}

/** What a test run of a patch did to one document. */
export function describeTestRun(answer: Reply, room: number, masks: Masks): Reply {
  const before = answer.OriginalDocument as Reply;
  const after = (answer.ModifiedDocument ?? before) as Reply;
  const { Actions, Info, Output } = (answer.Debug ?? {}) as Record<string, Record<string, unknown[]> | undefined>;
  const effects = Object.entries(Actions ?? {}).filter(([name, done]) => done.length > 0 && !/^(Load|Get)/.test(name));
  const unexpected = effects.find(([name]) => !SIDE_EFFECTS.includes(name));
  if (unexpected) throw refused(`In its test run the script did this: ${unexpected[0]}.`, NO_DELETES);
  refuseRounding(before, after);
  const output = Info ?? Output ?? [];
  const extras = {
    side_effects: effects.length > 0 ? Object.fromEntries(effects) : undefined,
    output: output.length ? output : undefined,
  };
  return {
    status: answer.Status,
    ...describeChange(before, after, Math.max(room - jsonBytes(extras), room / 2), masks),
    ...extras,
  };
}
