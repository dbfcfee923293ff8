import type { Reply } from "../../../core/tool.ts";
import { type PgCall, type RowCount, reasonOf } from "../dialect.ts";
import { dottedName, type Named, type RowChange, type SqlChange } from "../guard/change.ts";
import type { ParsedWrite } from "../guard/write.ts";
import { maskSql } from "../masks/sql-text.ts";
import { findSchemas } from "../schemas.ts";
import { type Estimate, estimate } from "./estimate.ts";
import { findReached } from "./reach.ts";
import { findRewrites } from "./rewrites.ts";

const MAX_LISTED = 50;
/** Good estimates are off by this much too, and a question about a few rows helps nobody. */
const MAX_UNDERESTIMATE = 3;
const FEW_ROWS = 100;

type Effects = { objects: Named[]; warnings: string[]; also_changes?: Reply[] };

async function lookUp(
  call: PgCall,
  { objects, rowChanges, newColumns }: SqlChange,
  planned: RowChange[],
): Promise<Effects> {
  const qualify = await findSchemas(call, [...objects, ...rowChanges.map(({ table }) => table)]);
  const named = rowChanges.map((change) => ({ ...change, table: qualify(change.table) }));
  const isNamed = ({ table, action }: RowChange): boolean =>
    named.some(
      (each) => dottedName(each.table) === dottedName(table) && (action === each.action || action === "MERGE"),
    );
  const hidden = planned.filter((change) => !isNamed(change));
  // What a MERGE into a view does to the table below is what it does to the view.
  const below = hidden.flatMap((change) =>
    change.action === "MERGE" ? named.map(({ action }) => ({ table: change.table, action })) : [change],
  );
  const reached = await findReached(call, [...named, ...below]);
  const others = reached.filter(({ via }) => via).map(({ table, action, via }) => ({ table, command: action, via }));
  const withCode = [...new Set(reached.filter(({ runs_code }) => runs_code).map(({ table }) => table))];
  const warnings = await findRewrites(call, newColumns);
  if (others.length > 0) {
    const cut = others.length > MAX_LISTED ? ` Only ${MAX_LISTED} of ${others.length} are listed.` : "";
    warnings.push(`It also deletes or changes dependent rows in the tables under also_changes.${cut}`);
  }
  if (withCode.length > 0) {
    const tables = withCode.slice(0, MAX_LISTED).join(", ");
    warnings.push(`Triggers or rules run on ${tables}, and the preview cannot see what they change.`);
  }
  return {
    objects: [...objects.map(qualify), ...hidden.map(({ table }) => table)],
    warnings,
    also_changes: others.length > 0 ? others.slice(0, MAX_LISTED) : undefined,
  };
}

/**
 * What a write will do, from its text, its plan and the catalogue. The statement is never run here. `counted` is what
 * it changed when it was confirmed before, and rolled back.
 */
export async function previewChange(
  call: PgCall,
  change: ParsedWrite,
  counted?: RowCount,
): Promise<{ shown: Reply; maxRows?: number }> {
  const hasPlan = change.rowChanges.some(({ action }) => action !== "TRUNCATE");
  const estimated: Estimate = hasPlan ? await estimate(call, change.sql) : { shown: {}, planned: [] };
  const { shown, planned } = estimated;
  const rows = counted?.rows ?? estimated.rows;
  const maxRows = hasPlan || change.runsCode ? Math.max(FEW_ROWS, MAX_UNDERESTIMATE * (rows ?? 0)) : undefined;
  const { objects, warnings, also_changes } = await lookUp(call, change, planned).catch(
    (error): Effects => ({
      objects: change.objects,
      warnings: [`The schemas and dependent tables could not be looked up. ${reasonOf(call, error)}`],
    }),
  );
  return {
    maxRows,
    shown: {
      sql: maskSql(call.masks, change.sql),
      command: change.commands.join(", "),
      objects: [...new Set(objects.map(dottedName))],
      warnings: [...change.warnings, ...warnings],
      also_changes,
      estimated_rows: rows,
      counted_rows: counted?.tables.slice(0, MAX_LISTED),
      rolled_back_above_rows: maxRows,
      ...shown,
    },
  };
}
