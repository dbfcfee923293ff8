import type { Failure } from "../../../core/failure.ts";
import { type AstNode, nameParts, parseOne, walk } from "../guard/tree.ts";
import { withTypes } from "./normalised.ts";

// A number or a boolean has a type, and the `$n` that statistics put in its place has none.

const NO_TYPE = "42P18";
/** No such function or operator, more than one, or a value of the wrong type. */
const WRONG_TYPE = ["42883", "42725", "42804", "42846"];
const MAX_SINGLE_GUESSES = 4;

/** The untyped parameters that decide the type of an expression. A condition inside it does not. */
function parametersOf(expression: AstNode | undefined): number[] {
  if (!expression) return [];
  if (expression.ParamRef) return [expression.ParamRef.number];
  const { A_Expr, FuncCall, CaseExpr, CaseWhen, CoalesceExpr, MinMaxExpr, A_ArrayExpr, List, NamedArgExpr } =
    expression;
  const parts: (AstNode | undefined)[] = [
    A_Expr?.lexpr,
    A_Expr?.rexpr,
    CaseWhen?.result,
    CaseExpr?.defresult,
    NamedArgExpr?.arg,
    ...((FuncCall ?? CaseExpr ?? CoalesceExpr ?? MinMaxExpr)?.args ?? A_ArrayExpr?.elements ?? List?.items ?? []),
  ];
  return parts.flatMap(parametersOf);
}

/** The parameters of the expression at `position`, or else those that reach it as the columns of a subquery. */
async function suspectsOf(sql: string, position: unknown): Promise<number[]> {
  // Postgres counts characters from 1, and its parser bytes from 0.
  const location = Buffer.byteLength([...sql].slice(0, Number(position) - 1).join(""));
  let isFound = false;
  const there: number[] = [];
  const columnsThere: string[] = [];
  const selected: { name?: string; parameters: number[] }[] = [];
  walk(await parseOne(sql), (key, value) => {
    if (key === "ResTarget") selected.push({ name: value.name, parameters: parametersOf(value.val) });
    if (key === "valuesLists") selected.push({ parameters: Object.values(value).flatMap(parametersOf) });
    if (value.location !== location) return;
    isFound = true;
    there.push(...parametersOf({ [key]: value }));
    walk({ type: key, node: value }, (inner, { fields }) => {
      if (inner === "ColumnRef") columnsThere.push(...nameParts(fields));
    });
  });
  if (there.length > 0 || (isFound && columnsThere.length === 0)) return [...new Set(there)];
  const named = selected.filter(({ name }) => name && columnsThere.includes(name));
  return [...new Set((named.length > 0 ? named : selected).flatMap(({ parameters }) => parameters))];
}

/** For an error about types, the statement with some of its parameters typed, in each way that is worth a try. */
export async function typedVariants(sql: string, { fields, message }: Failure): Promise<string[] | undefined> {
  const untyped = fields?.sqlstate === NO_TYPE && /\$(\d+)/.exec(message)?.[1];
  if (untyped) return [withTypes(sql, [Number(untyped)], "text")].filter((variant) => variant !== sql);
  if (!WRONG_TYPE.includes(String(fields?.sqlstate))) return undefined;
  const suspects = await suspectsOf(sql, fields?.position);
  if (suspects.length === 0) return [];
  const singles = suspects.length > 1 ? suspects.toReversed().slice(0, MAX_SINGLE_GUESSES) : [];
  return [
    withTypes(sql, suspects, "int"),
    withTypes(sql, suspects, "bool"),
    ...singles.map((parameter) => withTypes(sql, [parameter], "int")),
    withTypes(sql, suspects, "text"),
  ];
}
