import { quoteName } from "../quote.ts";
import { type AstNode, type AstStatement, nameParts, unwrap, walk } from "./tree.ts";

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

/** The source of a column that was renamed by its place in a table or a `*`. It may be any column of the statement's tables. */
export const ANY_COLUMN = "*";

/** Functions whose result is, or holds, their first argument. */
const PASS_ON = new Set(
  `any_value array_agg array_to_string btrim convert_from encode first_value json_agg jsonb_agg lag last_value lead
  lower ltrim max min rtrim string_agg to_json to_jsonb unnest upper array_to_json decode nth_value quote_literal
  quote_nullable regexp_replace replace string_to_array jsonb_pretty json_array_elements json_array_elements_text
  jsonb_array_elements jsonb_array_elements_text`.split(/\s+/),
);
const PASS_ON_ALL = /^(concat|concat_ws|format|jsonb?_build_array|jsonb?_object_agg)$/;

function sourcesOfCall({ funcname, args = [] }: AstNode): string[] {
  const name = nameParts(funcname).at(-1) ?? "";
  if (PASS_ON.has(name)) return sourcesOf(args[0]);
  if (PASS_ON_ALL.test(name)) return args.flatMap(sourcesOf);
  if (/^jsonb?_extract_path(_text)?$/.test(name)) return [args.at(-1)?.A_Const?.sval?.sval ?? []].flat();
  if (!/^jsonb?_build_object$/.test(name)) return [];
  // A member that keeps its name is masked alone, within the JSON.
  return args.flatMap((value: AstNode, at: number) =>
    at % 2 === 0 ? [] : sourcesOf(value).filter((source) => source !== args[at - 1].A_Const?.sval?.sval),
  );
}

/** The columns and JSON members whose values an expression gives whole. */
function sourcesOf(expression: AstNode | undefined): string[] {
  const { ColumnRef, TypeCast, CoalesceExpr, FuncCall, A_Expr, A_Indirection, SubLink, CaseExpr } = expression ?? {};
  if (ColumnRef) return nameParts(ColumnRef.fields).slice(-1);
  if (TypeCast) return sourcesOf(TypeCast.arg);
  if (expression?.CollateClause) return sourcesOf(expression.CollateClause.arg);
  const list = CoalesceExpr ?? expression?.MinMaxExpr ?? expression?.RowExpr ?? expression?.A_ArrayExpr;
  if (list) return (list.args ?? list.elements ?? []).flatMap(sourcesOf);
  if (FuncCall) return sourcesOfCall(FuncCall);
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
  if (name) return name;
  const { TypeCast, CollateClause, FuncCall, ColumnRef, CoalesceExpr, A_ArrayExpr, RowExpr } = val ?? {};
  if (TypeCast || CollateClause) return outputName({ val: (TypeCast ?? CollateClause).arg });
  const fixed = (CoalesceExpr && "coalesce") ?? (A_ArrayExpr && "array") ?? (RowExpr && "row") ?? "?column?";
  return nameParts(FuncCall?.funcname ?? ColumnRef?.fields).at(-1) ?? fixed;
}

function placesOf(select: AstNode): string[][] {
  if (select.larg) {
    const [left = [], right = []] = [select.larg, select.rarg].map(placesOf);
    return (left.length > 0 ? left : right).map((_, at) => [...(left[at] ?? []), ...(right[at] ?? [])]);
  }
  if (select.valuesLists) {
    const rows: AstNode[][] = select.valuesLists.map(({ List }: AstNode) => List.items);
    return rows[0]?.map((_, at) => rows.flatMap((row) => sourcesOf(row[at]))) ?? [];
  }
  const targets: AstNode[] = select.returningClause?.exprs ?? select.targetList ?? [];
  const places = targets.map(({ ResTarget }) => sourcesOf(ResTarget.val));
  return places.some((names) => names.includes("")) ? [] : places;
}

type Naming = [name: string, sources: string[]];

function namedByPlace(names: string[], places: string[][]): Naming[] {
  return names.map((name, at) => [name, places.length > 0 ? (places[at] ?? []) : [ANY_COLUMN]]);
}

/** The columns of a function in FROM, as in `unnest(tokens) AS t(token)`. */
function namingsOfFunction({ functions, alias }: AstNode): Naming[] {
  const calls: AstNode[] = functions.flatMap(({ List }: AstNode) => List.items[0].FuncCall ?? []);
  const given = nameParts(alias?.colnames);
  return calls.flatMap((call): Naming[] => {
    const name = nameParts(call.funcname).at(-1) ?? "";
    if (/^jsonb?_each(_text)?$/.test(name)) {
      return [["value", sourcesOf(call.args?.[0])], ...namedByPlace(given, [["key"], ["value"]])];
    }
    const sources = name === "unnest" ? (call.args ?? []).flatMap(sourcesOf) : sourcesOfCall(call);
    return [alias?.aliasname ?? name, "value", ...given].map((each) => [each, sources]);
  });
}

/** The names that a node gives to columns by their place: in a list after an alias, in VALUES, or in a UNION. */
function namingsOf(key: string, node: AstNode): Naming[] {
  if (key === "CommonTableExpr")
    return namedByPlace(nameParts(node.aliascolnames), placesOf(unwrap(node.ctequery).node));
  if (key === "RangeSubselect")
    return namedByPlace(nameParts(node.alias?.colnames), placesOf(node.subquery.SelectStmt));
  if (key === "RangeFunction") return namingsOfFunction(node);
  if (node.alias?.colnames) return namedByPlace(nameParts(node.alias.colnames), []);
  if (node.valuesLists) return placesOf(node).map((sources, at) => [`column${at + 1}`, sources]);
  if (key !== "SelectStmt" || !node.larg) return [];
  let first = node.larg;
  while (first.larg) first = first.larg;
  const places = placesOf(node);
  return (first.targetList ?? []).map(({ ResTarget }: AstNode, at: number) => [
    outputName(ResTarget),
    places[at] ?? [],
  ]);
}

export function findColumnSources(statement: AstStatement): ColumnSources {
  const byName = new Map<string, string[]>();
  const tables: ColumnSources["wholeRows"] = [];
  const selected = new Set<string>();
  const add = ([name, sources]: Naming): void => {
    if (sources.length > 0) byName.set(name, [...new Set([...(byName.get(name) ?? []), ...sources])]);
  };
  walk(statement, (key, value) => {
    for (const naming of namingsOf(key, value)) add(naming);
    if (value.relname) {
      const table = [value.schemaname ?? [], value.relname].flat().map(quoteName).join(".");
      tables.push({ alias: value.alias?.aliasname ?? value.relname, table });
    }
    if (key !== "ResTarget") return;
    for (const name of sourcesOf(value.val)) selected.add(name);
    if (!value.val?.ColumnRef || value.name) add([outputName(value), sourcesOf(value.val)]);
  });
  const needsAll = byName.values().some((sources) => sources.includes(ANY_COLUMN));
  const wholeRows = tables.filter(({ alias }) => needsAll || selected.has(alias));
  return { byPlace: placesOf(statement.node), byName, wholeRows };
}

/** Every name that a column's values may have been stored under, its own first. */
export function namesOfColumn({ byPlace, byName }: ColumnSources, name: string, at: number): string[] {
  const direct = byPlace[at];
  const names = new Set(direct ?? [name]);
  for (const known of names) for (const source of byName.get(known) ?? []) names.add(source);
  return [...new Set([name, ...names])];
}
