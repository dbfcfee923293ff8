import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { flag, listOf, oneOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import { plan, planCost, tool } from "../dialect.ts";
import { maskSql } from "../masks/sql-text.ts";
import { quoteName } from "../quote.ts";
import { plannable } from "../recorded/normalised.ts";
import { planRecorded } from "../recorded/plan-recorded.ts";

const NAME_PART = /"((?:[^"]|"")+)"|[^.]+/g;
/** More than a bare name: an expression, a quoted name, or a name with its order or operator class. */
const INDEX_ELEMENT = /[("]|\s(asc|desc|first|last|\w+_ops)$/i;

const ONLY_SEARCH = "The change itself cannot be planned here, so this is the plan of the search for its rows.";

const hypotheticalIndex = v.strictObject({
  table: text("table or schema.table"),
  columns: listOf(text(), "Exact names, or SQL such as lower(email) or created_at DESC", 1),
  using: v.optional(oneOf(["btree", "hash", "gist", "gin", "brin", "spgist"]), "btree"),
});

function createIndex({ table, columns, using }: v.InferOutput<typeof hypotheticalIndex>): string {
  const parts = [...table.matchAll(NAME_PART)].map(([bare, quoted]) => (quoted ? bare : quoteName(bare)));
  const elements = columns.map((column) => (INDEX_ELEMENT.test(column) ? column : quoteName(column)));
  return `CREATE INDEX ON ${parts.join(".")} USING ${using} (${elements.join(", ")})`;
}

export const explainQuery = tool({
  name: "explain_query",
  description:
    "Show the Postgres plan of a SELECT, or of a data change without running it. With $n parameters, as in get_top_queries, it is the generic plan. " +
    "hypothetical_indexes shows the plan as if they existed, and creates nothing.",
  input: {
    sql: text("One statement, without EXPLAIN"),
    analyze: v.optional(flag("Run the SELECT, for real times and rows. Not with $n or hypothetical indexes"), false),
    hypothetical_indexes: v.optional(v.pipe(listOf(hypotheticalIndex), v.maxLength(20))),
  },
  effect: "read",
  async run({ sql, analyze, hypothetical_indexes = [] }, call) {
    const indexes = hypothetical_indexes.map((index) => createIndex({ using: "btree", ...index }));
    if (analyze && indexes.length > 0) {
      throw invalid("analyze runs the query, and a hypothetical index cannot be run.", "Leave one of them out.");
    }
    const show = (text = ""): Reply => ({ total_cost: planCost(text), plan: maskSql(call.masks, text) });
    if (analyze) return show((await plan(call, { queries: [sql], form: "analyze" })).plans[0]);
    const without = await planRecorded(call, plannable(sql), { form: "text", changes: true });
    const note = without.isOnlySearch ? ONLY_SEARCH : undefined;
    if (indexes.length === 0) return { note, ...show(without.plan) };
    const planned = await plan(call, { queries: [without.sql], indexes, form: "text", changes: true });
    const [shown = ""] = planned.plans;
    return {
      note,
      cost_without_indexes: planCost(without.plan),
      hypothetical_indexes: planned.indexes.map(({ name, bytes }, at) => ({
        statement: indexes[at],
        used: shown.includes(name.slice(0, name.indexOf(">") + 1)),
        estimated_bytes: bytes,
      })),
      ...show(shown),
    };
  },
});
