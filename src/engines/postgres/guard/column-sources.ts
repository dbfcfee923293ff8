import { quoteName } from "../quote.ts";
import { type AstNode, type AstStatement, nameParts, walk } from "./tree.ts";

/** The stored names behind a result's columns, so that `password AS p` is masked as a password is. */
export type ColumnSources = {
  /** For each column, unless a `*` makes the places unknown. */
  byPlace: string[][];
  /** For each name that a select list gives, at any depth. */
  byName: Map<string, string[]>;
  /** The tables that may be selected as whole rows, as in `SELECT u FROM users u`. */
  wholeRows: { alias: string; table: string }[];
};

export type RowField = { alias: string; name: string };

/** Functions whose result is, or holds, their first argument. */
const PASS_ON = new Set(
  `any_value array_agg array_to_string btrim convert_from encode first_value json_agg jsonb_agg lag last_value lead
  lower ltrim max min rtrim string_agg to_json to_jsonb unnest upper`.split(/\s+/),
);

/** The columns and JSON members whose values an expression gives whole. */
function sourcesOf(expression: AstNode | undefined): string[] {
  const { ColumnRef, TypeCast, CoalesceExpr, FuncCall, A_Expr, A_Indirection, SubLink, CaseExpr } = expression ?? {};
  if (ColumnRef) return nameParts(ColumnRef.fields).slice(-1);
  if (TypeCast) return sourcesOf(TypeCast.arg);
  if (CoalesceExpr) return CoalesceExpr.args.flatMap(sourcesOf);
  if (FuncCall) return PASS_ON.has(nameParts(FuncCall.funcname).at(-1) ?? "") ? sourcesOf(FuncCall.args?.[0]) : [];
  if (SubLink) return sourcesOf(SubLink.subselect.SelectStmt?.targetList?.[0]?.ResTarget.val);
  if (CaseExpr) {
    return [...CaseExpr.args.map((arm: AstNode) => arm.CaseWhen.result), CaseExpr.defresult].flatMap(sourcesOf);
  }
  if (A_Indirection) {
    const last = A_Indirection.indirection.at(-1);
    const member = last.String?.sval ?? last.A_Indices?.uidx?.A_Const?.sval?.sval;
    return member ? [member] : sourcesOf(A_Indirection.arg);
  }
  const operator = nameParts(A_Expr?.name).at(-1) ?? "";
  if (operator === "||") return [A_Expr.lexpr, A_Expr.rexpr].flatMap(sourcesOf);
  if (A_Expr?.kind === "AEXPR_NULLIF") return sourcesOf(A_Expr.lexpr);
  // As in config ->> 'api_key' and config #>> '{smtp,password}'.
  const path: string = /^[-#]>>?$/.test(operator) ? (A_Expr.rexpr.A_Const?.sval?.sval ?? "") : "";
  return path.match(/[^{},"]+/g)?.slice(-1) ?? [];
}

/** The name that Postgres gives a column. */
function outputName({ name, val }: AstNode): string {
  return name ?? nameParts(val?.FuncCall?.funcname).at(-1) ?? (val?.CoalesceExpr ? "coalesce" : "?column?");
}

function placesOf(select: AstNode): string[][] {
  if (select.larg) {
    const [left = [], right = []] = [select.larg, select.rarg].map(placesOf);
    return (left.length > 0 ? left : right).map((_, at) => [...(left[at] ?? []), ...(right[at] ?? [])]);
  }
  const targets: AstNode[] = select.returningClause?.exprs ?? select.targetList ?? [];
  const places = targets.map(({ ResTarget }) => sourcesOf(ResTarget.val));
  return places.some((names) => names.includes("")) ? [] : places;
}

export function findColumnSources(statement: AstStatement): ColumnSources {
  const byName = new Map<string, string[]>();
  const tables: ColumnSources["wholeRows"] = [];
  const selected = new Set<string>();
  walk(statement, (key, value) => {
    if (value.relname) {
      const table = [value.schemaname ?? [], value.relname].flat().map(quoteName).join(".");
      tables.push({ alias: value.alias?.aliasname ?? value.relname, table });
    }
    if (key !== "ResTarget") return;
    for (const name of sourcesOf(value.val)) selected.add(name);
    const sources = value.val?.ColumnRef && !value.name ? [] : sourcesOf(value.val);
    if (sources.length > 0) byName.set(outputName(value), [...(byName.get(outputName(value)) ?? []), ...sources]);
  });
  return { byPlace: placesOf(statement.node), byName, wholeRows: tables.filter(({ alias }) => selected.has(alias)) };
}

/** Every name that a column's values may have been stored under, its own first. */
export function namesOfColumn({ byPlace, byName }: ColumnSources, name: string, at: number): string[] {
  const direct = byPlace[at];
  const names = new Set(direct ?? [name]);
  for (const known of names) for (const source of byName.get(known) ?? []) names.add(source);
  return [...new Set([name, ...names])];
}
