import type { Reply } from "../../../core/tool.ts";
import { type PgCall, plan, reasonOf } from "../dialect.ts";
import { dottedName, type RowChange } from "../guard/change.ts";
import { maskSql } from "../masks/sql-text.ts";
import { nodesOf, rowsInto, topNodesOf } from "../plan-nodes.ts";

/** `planned` has the tables that the planner writes to, which for a view are not those that the text names. */
export type Estimate = { rows?: number; shown: Reply; planned: RowChange[] };

/** A plain EXPLAIN, in a read-only transaction. It can fail for a statement that will run, such as one with nextval. */
export async function estimate(call: PgCall, sql: string): Promise<Estimate> {
  const explain = async (form: "text" | "verbose"): Promise<string> =>
    (await plan(call, { queries: [sql], form, changes: true })).plans[0] ?? "";
  try {
    const nodes = topNodesOf(await explain("verbose"))
      .flatMap(nodesOf)
      .filter((node) => node["Node Type"] === "ModifyTable");
    const planned = nodes.map((node) => ({
      table: { schema: node.Schema, name: node["Relation Name"] ?? "", kind: "relation" as const },
      action: node.Operation?.toUpperCase() ?? "",
      rows: rowsInto(node),
    }));
    const parts = planned.map(({ table, action, rows }) => ({ command: action, table: dottedName(table), rows }));
    const rows = planned.reduce((sum, part) => sum + part.rows, 0);
    const shown = {
      estimated_parts: parts.length > 1 ? parts : undefined,
      plan: maskSql(call.masks, await explain("text")),
    };
    return { rows, shown, planned };
  } catch (error) {
    return { shown: { no_plan: reasonOf(call, error) }, planned: [] };
  }
}
