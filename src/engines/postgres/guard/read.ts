import { Failure, invalid, refused } from "../../../core/failure.ts";
import { READ_FUNCTIONS } from "./functions.ts";
import { type AstNode, type AstStatement, nameParts, parseOne, spell, unwrap, walk } from "./tree.ts";

/** Names whose meaning only the database knows. The driver looks them up before it sends the statement. */
export type FunctionNames = {
  /** Allowed functions, called without a schema. */
  calls: string[];
  /** The `b` of `a.b`. Postgres reads that as the call `b(a)` when `a` has no such column. */
  fields: string[];
  /** Whether some `a` may be a plain value, and not a table's row. */
  ofValues: boolean;
};
export type ParsedRead = { sql: string; names: FunctionNames; parameters: number; fewRows: boolean };
/** What a statement is wanted for. A `change` is planned and never run; an `index` is hypothetical. */
export type Purpose = "run" | "select" | "change" | "index";

const TOP_LEVEL: Record<Purpose, string[]> = {
  run: ["SelectStmt", "ExplainStmt", "VariableShowStmt"],
  select: ["SelectStmt"],
  change: ["SelectStmt", "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt"],
  index: ["IndexStmt"],
};
const FILE_VIEWS = ["pg_file_settings", "pg_hba_file_rules", "pg_ident_file_mappings"];
const MAX_PARAMETERS = 65_535;
const USE_WRITE_TOOL = "To change something, use execute_write_sql, which exists in unrestricted mode.";

function checkCall(parts: string[], extra: string[], calls: Set<string>): void {
  const [name = "", schema] = parts.toReversed();
  const dotted = parts.join(".");
  if (extra.includes(dotted) || extra.includes(name)) return;
  if (!READ_FUNCTIONS.has(name) || (schema ?? "pg_catalog") !== "pg_catalog") {
    throw refused(
      `The function ${dotted} is not among those that a read may call.`,
      "Write the query without it. If it only reads, the operator can add it to postgres.allow-functions.",
    );
  }
  if (schema === undefined) calls.add(name);
}

/** Postgres plans in parallel only when all rows are asked for, which is safe when there can be but few. */
function hasFewRows({ limitCount, limitOption, targetList, groupClause }: AstNode): boolean {
  if (limitOption === "LIMIT_OPTION_COUNT" && limitCount?.A_Const?.ival?.ival <= 1_000) return true;
  const isTotal = ({ ResTarget: { val } }: AstNode): boolean =>
    /^(count|sum|avg|min|max)$/.test(nameParts(val.FuncCall?.funcname).join()) && !val.FuncCall.over;
  return !groupClause && targetList?.every(isTotal) === true;
}

function refuseStatement(type: string, purpose: Purpose): Failure {
  if (purpose === "change") return refused(`A data change inside ${spell(type)} is not planned.`);
  const message = `${spell(type)} is not allowed here: this tool takes one ${purpose === "run" ? "SELECT, EXPLAIN of a SELECT, or SHOW" : "SELECT"}.`;
  return new Failure("refused", message, USE_WRITE_TOOL, { command: spell(type) });
}

/** The parser's guard: passes a statement only if nothing anywhere in its tree could do more than read. */
export async function checkRead(sql: string, purpose: Purpose, extraFunctions: string[] = []): Promise<ParsedRead> {
  const top = await parseOne(sql);
  if (!TOP_LEVEL[purpose].includes(top.type)) throw refuseStatement(top.type, purpose);
  const statement: AstStatement = top.type === "ExplainStmt" ? unwrap(top.node.query) : top;
  const allowed = TOP_LEVEL[purpose];
  const calls = new Set<string>();
  const fields = new Set<string>();
  let ofValues = false;
  let parameters = 0;
  walk(top, (key, value) => {
    // `selectStmt` is no statement, but the member of an INSERT that holds one.
    if (key.endsWith("Stmt") && key !== "selectStmt" && !allowed.includes(key)) throw refuseStatement(key, purpose);
    if (key === "intoClause") throw refused("SELECT INTO creates a table.", USE_WRITE_TOOL);
    if (key === "lockingClause" && purpose !== "change") {
      throw refused("FOR UPDATE and FOR SHARE lock rows.", "Send the query without the locking clause.");
    }
    if (key === "funcname") checkCall(nameParts(value as AstNode[]), extraFunctions, calls);
    if (FILE_VIEWS.includes(value.relname)) throw refused(`The view ${value.relname} reads the server's files.`);
    if (key === "ParamRef") parameters = Math.max(parameters, value.number ?? 1);
    if (key === "RangeFunction" || key === "A_Indirection") ofValues = true;
    const dotted = key === "ColumnRef" ? value.fields.slice(1) : key === "indirection" ? value : [];
    for (const field of nameParts(dotted)) if (field && !extraFunctions.includes(field)) fields.add(field);
  });
  if (parameters > MAX_PARAMETERS) throw invalid(`Postgres takes at most ${MAX_PARAMETERS} parameters.`);
  if (parameters > 0 && purpose === "run") {
    throw invalid("The statement has $n parameters.", "Write the values in, or call explain_query for its plan.");
  }
  const names = { calls: [...calls], fields: [...fields], ofValues };
  return { sql, names, parameters, fewRows: statement !== top || hasFewRows(top.node) };
}
