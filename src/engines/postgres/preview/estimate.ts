import type { Reply } from "../../../core/tool.ts";
import type { PlanNode } from "../advisor/candidates.ts";
import { type PgCall, plan, reasonOf } from "../dialect.ts";
import { dottedName, type RowChange } from "../guard/change.ts";

/** `planned` has the tables that the planner writes to, which for a view are not those that the text names. */
export type Estimate = { shown: Reply; planned: RowChange[] };

/** A node that writes shows rows=0 unless it returns them. Its count is that of its input, never of a subquery. */
export function rowsInto(node: PlanNode): number {
  if (node["Node Type"] !== "ModifyTable") return node["Plan Rows"];
  const inputs = ((node.Plans ?? []) as PlanNode[]).filter((each) =>
    /^(Outer|Member)$/.test(each["Parent Relationship"]),
  );
  return inputs.reduce((sum, input) => sum + input["Plan Rows"], 0);
}

function writingNodes(node: PlanNode | undefined): PlanNode[] {
  if (!node) return [];
  return [...(node["Node Type"] === "ModifyTable" ? [node] : []), ...(node.Plans ?? []).flatMap(writingNodes)];
}

/** A plain EXPLAIN, in a read-only transaction. It can fail for a statement that will run, such as one with nextval. */
export async function estimate(call: PgCall, sql: string): Promise<Estimate> {
  const explain = async (form: "text" | "verbose"): Promise<string> =>
    (await plan(call, { queries: [sql], form, changes: true })).plans[0] as string;
  try {
    const nodes = (JSON.parse(await explain("verbose")) as PlanNode[]).flatMap(({ Plan }) => writingNodes(Plan));
    const planned = nodes.map((node) => ({
      table: { schema: node.Schema, name: node["Relation Name"], kind: "relation" as const },
      action: node.Operation.toUpperCase(),
      rows: rowsInto(node),
    }));
    const parts = planned.map(({ table, action, rows }) => ({ command: action, table: dottedName(table), rows }));
    const shown = {
      estimated_rows: planned.reduce((sum, { rows }) => sum + rows, 0),
      estimated_parts: parts.length > 1 ? parts : undefined,
      plan: await explain("text"),
    };
    return { shown, planned };
  } catch (error) {
    return { shown: { no_plan: reasonOf(call, error) }, planned: [] };
  }
}
