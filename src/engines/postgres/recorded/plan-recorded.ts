import { asFailure, type Failure } from "../../../core/failure.ts";
import { type PgCall, type PlanRequest, plan } from "../dialect.ts";
import { asSelect } from "./as-select.ts";
import { typedVariants } from "./parameter-types.ts";

/** `sql` is the text that was planned in the end. */
type RecordedPlan = { sql: string; plan: string; isOnlySearch?: boolean };
type PlanOptions = Pick<PlanRequest, "form" | "changes">;

const MAX_TRIES = 60;
const NO_PRIVILEGE = "42501";

/** Gives parameters a type wherever Postgres asks for one. A guess that leads nowhere is taken back. */
async function planTyped(call: PgCall, sql: string, options: PlanOptions): Promise<RecordedPlan> {
  const pending = [sql];
  let first: Failure | undefined;
  for (let tries = 0; ; tries++) {
    const text = pending.pop();
    if (text === undefined || tries === MAX_TRIES) throw first;
    try {
      return { sql: text, plan: (await plan(call, { queries: [text], ...options })).plans[0] ?? "" };
    } catch (error) {
      const failure = asFailure(error);
      first ??= failure;
      const variants = await typedVariants(text, failure);
      if (!variants) throw failure;
      pending.push(...variants.toReversed());
    }
  }
}

/** Plans a statement whose constants may have become `$n`. Nothing is run. */
export async function planRecorded(call: PgCall, sql: string, options: PlanOptions): Promise<RecordedPlan> {
  try {
    return await planTyped(call, sql, options);
  } catch (error) {
    const { code, fields } = asFailure(error);
    // The role may not write, or a new value calls a function that the guard does not pass.
    const mayBeTheWrite = options.changes && (code === "refused" || fields?.sqlstate === NO_PRIVILEGE);
    const search = mayBeTheWrite ? await asSelect(sql) : undefined;
    if (!search) throw error;
    return { ...(await planTyped(call, search, options)), isOnlySearch: true };
  }
}
