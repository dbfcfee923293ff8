import { text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { type Executed, tool } from "../dialect.ts";
import { checkWrite } from "../guard/write.ts";
import { previewChange } from "../preview/preview.ts";

function showRows({ columns, rows, finished, cutValues, redacted, settings }: Executed): Reply {
  const isCut = cutValues.length > 0;
  return {
    columns,
    rows,
    row_count: rows.length,
    finished,
    degraded: !finished || isCut || undefined,
    ...(isCut && { value_truncated: true, cut_values: cutValues }),
    redacted: redacted || undefined,
    settings,
  };
}

export const executeSql = tool({
  name: "execute_sql",
  description:
    "Run one read-only Postgres statement: SELECT, EXPLAIN of a SELECT, or SHOW. Values come back as exact text. " +
    "Rows stop at the reply limit, and finished is then false.",
  input: { sql: text("One statement, with no $n parameters") },
  effect: "read",
  async run({ sql }, call) {
    const executed = await call.read({ kind: "select", sql, masks: call.masks });
    const hint = "There are more rows. Narrow or aggregate the query, or page it with ORDER BY and OFFSET.";
    return { ...showRows(executed), hint: executed.finished ? undefined : hint };
  },
});

export const executeWriteSql = tool({
  name: "execute_write_sql",
  description:
    "Run one Postgres statement that changes data or schema, and commit it. It cannot be undone: the first call " +
    "runs nothing and returns a preview with a confirmation_token. No transaction control, SET, VACUUM or CONCURRENTLY.",
  input: { sql: text("One statement, with no $n parameters") },
  effect: "destroy",
  async plan({ sql }, call) {
    const change = await checkWrite(sql);
    return {
      op: { kind: "write", sql, masks: call.masks },
      preview: async () => ({ shown: await previewChange(call, sql, change) }),
      result(answer) {
        const executed = answer as Executed;
        const [, command, count] = /^(.*?)(?: [\d ]*?(\d+))?$/.exec(executed.tag) ?? [];
        const returned = executed.columns.length > 0 ? showRows(executed) : { settings: executed.settings };
        // Postgres counts only the rows of the outer statement, and not those that its WITH changed.
        if (command === "SELECT" && change.rowChanges.length > 0) {
          return { committed: true, command: change.commands.join(", "), ...returned };
        }
        return { committed: true, command, rows_affected: count && Number(count), ...returned };
      },
    };
  },
});
