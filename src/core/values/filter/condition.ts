import * as v from "valibot";
import { accepting, listOf, oneOf, text } from "../../schema.ts";

const OPS = ["eq", "ne", "lt", "le", "gt", "ge", "contains", "exists", "missing"] as const;

export type WhereCondition = { path: string; op: (typeof OPS)[number]; value?: string };

/** Models send 9.99 as a number. A large one may have been rounded on its way, so it stays an error. */
const comparand = accepting(text(), (given) =>
  typeof given === "number" && Math.abs(given) <= Number.MAX_SAFE_INTEGER ? String(given) : given,
);

/** The `where` argument of a tool. */
export function whereArgument(description: string): v.GenericSchema<WhereCondition[]> {
  return listOf(v.strictObject({ path: text(), op: oneOf([...OPS]), value: v.optional(comparand) }), description);
}
