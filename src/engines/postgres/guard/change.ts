import { READ_FUNCTIONS } from "./functions.ts";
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
/** What a write is, for its preview and its audit line. */
export type Change = { commands: string[]; objects: Named[]; rowChanges: RowChange[]; warnings: string[] };

const CHANGES_ROWS = /^(Insert|Update|Delete|Merge)Stmt$/;
const REMOVES = "It removes objects or all of their data.";
/** By kind of statement, or of ALTER TABLE step. */
const DANGERS: Record<string, string> = {
  TruncateStmt: REMOVES,
  DropStmt: REMOVES,
  AT_DropColumn: REMOVES,
  DropOwnedStmt:
    "It removes every object that the role owns in this database, with all data, and the role's privileges. " +
    "The preview does not list them.",
  AT_AlterColumnType:
    "Changing a column's type can round, cut or replace its values, and can rewrite the table under a lock that blocks reads.",
  AT_DropConstraint: "It removes a constraint, and the index that belongs to it.",
};
/** These lose nothing, or the preview says what. Any other kind is marked as not described. */
const DESCRIBED = `SelectStmt InsertStmt UpdateStmt DeleteStmt MergeStmt CreateStmt CreateTableAsStmt IndexStmt ViewStmt
  CreateSeqStmt CreateEnumStmt CompositeTypeStmt CreateFunctionStmt AlterTableStmt AT_AddColumn AT_AddConstraint
  AT_ValidateConstraint AT_SetNotNull AT_DropNotNull AT_ColumnDefault AT_SetStatistics`.split(/\s+/);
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

function dangerOf(kind: string, spelt: string): string | undefined {
  if (DESCRIBED.includes(kind)) return undefined;
  return DANGERS[kind] ?? `The preview cannot describe what ${spelt} changes or loses. Read the statement itself.`;
}

function dangersAt(key: string, node: AstNode): (string | false | undefined)[] {
  const called = key === "FuncCall" ? nameParts(node.funcname) : [];
  const isKnown = READ_FUNCTIONS.has(called.at(-1) ?? "") && (called.at(-2) ?? "pg_catalog") === "pg_catalog";
  return [
    /^(Update|Delete)Stmt$/.test(key) &&
      !node.whereClause &&
      `The ${spell(key)} has no WHERE, so it reaches every row.`,
    key === "AlterTableCmd" && dangerOf(node.subtype, `the step ${spell(node.subtype.slice(3))}`),
    key === "FuncCall" && !isKnown && `It calls ${called.join(".")}, and the preview cannot see what that changes.`,
    node.behavior === "DROP_CASCADE" && "CASCADE also reaches whatever depends on them, beyond the objects named here.",
  ];
}

/** What the text alone says of a write. */
export function describeChange(statement: AstStatement): Change {
  const { type, node } = statement;
  const commands = new Set(type === "SelectStmt" && !node.intoClause ? [] : [spell(type)]);
  const objects = type === "DropStmt" ? dropped(node) : [];
  const rowChanges: RowChange[] = [];
  const warnings = [dangerOf(type, spell(type)), node.replace && "It replaces any definition of that name."];
  const created = new Set<AstNode>();
  const queryNames = new Set<string>();
  const sources: Named[] = [];
  const isOnlyStored = type === "CreateFunctionStmt" || type === "RuleStmt";
  if (type === "CreateFunctionStmt") objects.push(named(nameParts(node.funcname), "new"));
  if (type === "CreateEnumStmt") objects.push(named(nameParts(node.typeName), "new"));
  walk(statement, (key, value) => {
    if (Object.hasOwn(CREATES, key)) created.add(value[CREATES[key] as string]);
    if (key === "CommonTableExpr") queryNames.add(value.ctename);
    if (key === "RangeVar") sources.push(relation(value));
    else if (created.has(value)) objects.push(relation({ schemaname: node.schemaname, ...value }, "new"));
    else if (value.relname) objects.push(relation(value));
    if (isOnlyStored) return;
    if (CHANGES_ROWS.test(key)) commands.add(spell(key));
    rowChanges.push(...rowChangesOf(key, value));
    warnings.push(...dangersAt(key, value));
  });
  objects.push(...sources.reverse().filter(({ schema, name }) => schema || !queryNames.has(name)));
  return {
    commands: commands.size > 0 ? [...commands] : ["SELECT"],
    objects,
    rowChanges,
    warnings: [...new Set<string>(warnings.filter(Boolean))],
  };
}
