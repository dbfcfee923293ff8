import { dangerOf, dangersAt, isUnknownCall } from "./dangers.ts";
import { type AstNode, type AstStatement, nameParts, spell, walk } from "./tree.ts";

/** A name as it is written. `kind` says where to look for its schema, and `member` is a trigger, rule or policy on it. */
export type Named = {
  schema?: string;
  name: string;
  kind?: "relation" | "type" | "function" | "new";
  member?: string;
};
/** What is done to a table's rows. An UPDATE without `columns` may set any. */
export type RowChange = { table: Named; action: string; columns?: string[]; cascades?: boolean };
/** A column that ALTER TABLE adds, with the functions that its default calls. */
export type NewColumn = { name: string; type: string; calls: string[] };
/** What a write is, for its preview and its audit line. */
export type SqlChange = {
  commands: string[];
  objects: Named[];
  rowChanges: RowChange[];
  newColumns: NewColumn[];
  warnings: string[];
  /** Whether a procedure or function, perhaps in a view, may change rows that the text does not name. */
  runsCode: boolean;
};

const CHANGES_ROWS = /^(Insert|Update|Delete|Merge)Stmt$/;
/** The member that holds the name of what a node creates. */
const CREATES: Record<string, string> = {
  CreateStmt: "relation",
  base: "relation",
  ViewStmt: "view",
  CreateSeqStmt: "sequence",
  CompositeTypeStmt: "typevar",
  into: "rel",
  intoClause: "rel",
};

export function dottedName({ schema, name, member }: Named): string {
  return [schema, name, member].filter(Boolean).join(".");
}

function named(parts: string[], kind: Named["kind"]): Named {
  return { schema: parts.at(-2), name: parts.at(-1) ?? "", kind };
}

function relation({ schemaname, relname }: AstNode, kind: Named["kind"] = "relation"): Named {
  return { schema: schemaname, name: relname, kind };
}

function dropped({ objects = [], removeType }: AstNode): Named[] {
  return objects.map((object: AstNode) => {
    const parts = nameParts(object.List?.items ?? object.ObjectWithArgs?.objname ?? object.TypeName?.names ?? [object]);
    if (/_(TRIGGER|RULE|POLICY)$/.test(removeType) && parts.length > 1) {
      return { ...named(parts.slice(0, -1), "relation"), member: parts.at(-1) };
    }
    if (/(TABLE|VIEW|INDEX|SEQUENCE)$/.test(removeType)) return named(parts, "relation");
    return named(parts, object.TypeName ? "type" : object.ObjectWithArgs ? "function" : undefined);
  });
}

function rowChangesOf(type: string, node: AstNode): RowChange[] {
  if (type === "TruncateStmt") {
    const cascades = node.behavior === "DROP_CASCADE";
    return node.relations.map((each: AstNode) => ({ table: relation(each.RangeVar), action: "TRUNCATE", cascades }));
  }
  if (!CHANGES_ROWS.test(type)) return [];
  const change = (action: string, { targetList = [] }: AstNode): RowChange => ({
    table: relation(node.relation),
    action,
    columns: targetList.map((target: AstNode) => target.ResTarget.name),
  });
  if (type === "MergeStmt") {
    return node.mergeWhenClauses.map(({ MergeWhenClause: when }: AstNode) => change(when.commandType.slice(4), when));
  }
  const upsert = node.onConflictClause?.targetList ? [change("UPDATE", node.onConflictClause)] : [];
  return [change(spell(type), node), ...upsert];
}

function newColumnOf({ colname, typeName, constraints }: AstNode): NewColumn {
  const calls: string[] = [];
  const initial = constraints?.find(({ Constraint }: AstNode) => Constraint.contype === "CONSTR_DEFAULT");
  walk({ type: "Constraint", node: initial ?? {} }, (key, value) => {
    if (key === "FuncCall") calls.push(nameParts(value.funcname).at(-1) ?? "");
  });
  return { name: colname, type: nameParts(typeName.names).at(-1) ?? "", calls };
}

/** What the text alone says of a write. */
export function describeChange(statement: AstStatement): SqlChange {
  const { type, node } = statement;
  const isAnalyze = type === "VacuumStmt" && !node.is_vacuumcmd;
  const commands = new Set(type === "SelectStmt" && !node.intoClause ? [] : [isAnalyze ? "ANALYZE" : spell(type)]);
  const objects = type === "DropStmt" ? dropped(node) : [];
  const rowChanges: RowChange[] = [];
  const warnings = [dangerOf(type, node, spell(type)), node.replace && "It replaces any definition of that name."];
  const newColumns: NewColumn[] = [];
  const created = new Set<AstNode>();
  const queryNames = new Set<string>();
  const sources: Named[] = [];
  const isOnlyStored = type === "CreateFunctionStmt" || type === "RuleStmt";
  const isQuery = type === "SelectStmt" || type === "CreateTableAsStmt";
  let runsCode = type === "CallStmt" || (type === "SelectStmt" && !node.intoClause);
  if (type === "CreateFunctionStmt") objects.push(named(nameParts(node.funcname), "new"));
  if (type === "CreateEnumStmt") objects.push(named(nameParts(node.typeName), "new"));
  walk(statement, (key, value) => {
    const member = CREATES[key];
    if (member) created.add(value[member]);
    if (value.subtype === "AT_AddColumn") newColumns.push(newColumnOf(value.def.ColumnDef));
    if (key === "CommonTableExpr") queryNames.add(value.ctename);
    if (key === "RangeVar") sources.push(relation(value));
    else if (created.has(value)) objects.push(relation({ schemaname: node.schemaname, ...value }, "new"));
    else if (value.relname) objects.push(relation(value));
    if (isOnlyStored) return;
    if (CHANGES_ROWS.test(key)) commands.add(spell(key));
    runsCode ||= isQuery && isUnknownCall(key, value);
    rowChanges.push(...rowChangesOf(key, value));
    warnings.push(...dangersAt(key, value));
  });
  objects.push(...sources.reverse().filter(({ schema, name }) => schema || !queryNames.has(name)));
  return {
    commands: commands.size > 0 ? [...commands] : ["SELECT"],
    objects,
    rowChanges,
    newColumns,
    runsCode,
    warnings: [...new Set<string>(warnings.filter(Boolean))],
  };
}
