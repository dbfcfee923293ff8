import type { Plan, Reply } from "../../core/tool.ts";
import type { Resp } from "./command.ts";
import type { Redis, RedisCall } from "./dialect.ts";
import type { Describe } from "./preview/preview.ts";
import type { Change, Written } from "./write/change.ts";

type PartialChange = Pick<Change, "parts"> & Partial<Change>;

/** The answer to a change: one reply for each command, in order. */
export function repliesOf(answer: Written): Resp[] {
  return Array.isArray(answer) ? answer : [];
}

/** A write as the core takes it. Unless `describe` says otherwise, its preview shows each key before and after. */
export function planOf(
  call: RedisCall,
  draft: PartialChange,
  result: (replies: Resp[]) => Reply,
  describe?: Describe | "many",
): Plan<Redis> & Required<Pick<Plan<Redis>, "preview">> {
  const change: Change = { kind: "change", origin: "tool", expect: [], ...draft };
  return {
    op: change,
    result: (answer) => result(repliesOf(answer)),
    async preview(noUndo) {
      const { describeMany, describeValues, previewChange } = await import("./preview/preview.ts");
      return previewChange(call, change, describe === "many" ? describeMany : (describe ?? describeValues), noUndo);
    },
  };
}
