import { READ_FUNCTIONS } from "./functions.ts";
import { type AstNode, nameParts, spell } from "./tree.ts";

// What a statement loses, locks or rewrites, as far as its text says.

const REMOVES = "It removes objects or all of their data.";
const BLOCKS_ALL = "under a lock that blocks reads and writes";
export const REWRITES: string = `rewrites the whole table ${BLOCKS_ALL}`;
const BUILDS_CONCURRENTLY =
  "It reads the whole table and waits for open transactions, but blocks no reads or writes. If it fails, it leaves " +
  "an invalid index.";

export function hasOption(options: AstNode[] = [], name: string): boolean {
  const option = options.findLast(({ DefElem }) => DefElem?.defname === name)?.DefElem;
  const value = option?.arg?.String?.sval ?? (option?.arg?.Integer ? (option.arg.Integer.ival ?? 0) : "on");
  return option !== undefined && !/^(false|off|0)$/i.test(value);
}

export function isConcurrent(node: AstNode): boolean {
  return node.concurrent === true || hasOption(node.params, "concurrently");
}

function constraintDanger({ contype, skip_validation, indexname }: AstNode): string | undefined {
  if (skip_validation) return undefined;
  const later = "Add it NOT VALID and then VALIDATE it, to block nobody.";
  if (contype === "CONSTR_FOREIGN") return `It checks every row, and blocks writes to both tables meanwhile. ${later}`;
  if (contype === "CONSTR_CHECK" || contype === "CONSTR_NOTNULL") return `It checks every row ${BLOCKS_ALL}. ${later}`;
  if (indexname) {
    return contype === "CONSTR_PRIMARY" ? `It checks every row ${BLOCKS_ALL}, if a key column may be null.` : undefined;
  }
  const first =
    contype === "CONSTR_EXCLUSION" ? "" : " Build it CONCURRENTLY first, and add the constraint USING INDEX.";
  return `It builds an index ${BLOCKS_ALL}.${first}`;
}

/** A default's volatility is not in the text. The preview looks that up. */
function newColumnDanger({ typeName, constraints = [] }: AstNode): string | undefined {
  const all: AstNode[] = constraints.map(({ Constraint }: AstNode) => Constraint);
  const isFilled = all.some(
    ({ contype, generated_kind }) =>
      contype === "CONSTR_IDENTITY" || (contype === "CONSTR_GENERATED" && generated_kind !== "v"),
  );
  if (isFilled || /^(small|big)?serial[248]?$/.test(nameParts(typeName.names).at(-1) ?? "")) {
    return `Filling the new column ${REWRITES}.`;
  }
  const isChecked = all.some(({ contype }) => /_(CHECK|UNIQUE|PRIMARY|FOREIGN)$/.test(contype));
  return isChecked ? `The new column's constraint reads the whole table ${BLOCKS_ALL}.` : undefined;
}

/** By kind of statement, or of ALTER TABLE step. */
const DANGERS: Record<string, string | ((node: AstNode) => string | undefined)> = {
  TruncateStmt: REMOVES,
  DropStmt: REMOVES,
  DropOwnedStmt:
    "It removes every object that the role owns in this database, with all data, and the role's privileges. " +
    "The preview does not list them.",
  IndexStmt: (node) =>
    isConcurrent(node)
      ? BUILDS_CONCURRENTLY
      : "It takes a lock that blocks writes to the table until the index is built. CREATE INDEX CONCURRENTLY does not.",
  ReindexStmt: (node) =>
    isConcurrent(node)
      ? BUILDS_CONCURRENTLY
      : "It takes locks that block writes and nearly all reads until it is done. REINDEX CONCURRENTLY does not.",
  VacuumStmt: ({ options, rels }) => {
    const tables = rels ? "each table" : "every table of the database";
    if (hasOption(options, "full")) return `It rewrites ${tables} ${BLOCKS_ALL}, and needs disk for a copy.`;
    return rels ? undefined : `It works on ${tables}.`;
  },
  ClusterStmt: `It ${REWRITES}.`,
  RefreshMatViewStmt: ({ concurrent }) =>
    `It replaces all rows of the view${concurrent ? "" : ", under a lock that blocks its reads"}.`,
  AT_DropColumn: REMOVES,
  AT_AlterColumnType:
    "Changing a column's type can round, cut or replace its values, and can rewrite the table under a lock that blocks reads.",
  AT_DropConstraint: "It removes a constraint, and the index that belongs to it.",
  AT_SetNotNull: `It checks every row ${BLOCKS_ALL}, unless a valid CHECK constraint already rules out nulls.`,
  AT_AddConstraint: ({ def }) => constraintDanger(def.Constraint),
  AT_AddColumn: ({ def }) => newColumnDanger(def.ColumnDef),
  AT_SetExpression: `It replaces the column's values, and ${REWRITES}.`,
  AT_SetTableSpace: `It ${REWRITES}.`,
  AT_SetAccessMethod: `It ${REWRITES}.`,
  AT_SetLogged: `It ${REWRITES}.`,
  AT_SetUnLogged: `It ${REWRITES}. After a crash the table is empty, and replicas do not have it.`,
  AT_AttachPartition: `It checks every row of the partition, and of any default partition, ${BLOCKS_ALL} there.`,
};
/** These lose nothing and lock only for a moment, or the preview says more. Any other kind is marked as unknown. */
const DESCRIBED = `SelectStmt InsertStmt UpdateStmt DeleteStmt MergeStmt CreateStmt CreateTableAsStmt ViewStmt
  CreateSeqStmt CreateEnumStmt CompositeTypeStmt CreateFunctionStmt AlterTableStmt AT_ValidateConstraint AT_DropNotNull
  AT_ColumnDefault AT_SetStatistics`.split(/\s+/);

export function dangerOf(kind: string, node: AstNode, spelt: string): string | undefined {
  if (DESCRIBED.includes(kind)) return undefined;
  const danger =
    DANGERS[kind] ?? `The preview cannot describe what ${spelt} changes or loses. Read the statement itself.`;
  return typeof danger === "string" ? danger : danger(node);
}

export function isUnknownCall(key: string, node: AstNode): boolean {
  if (key !== "FuncCall") return false;
  const called = nameParts(node.funcname);
  return !READ_FUNCTIONS.has(called.at(-1) ?? "") || (called.at(-2) ?? "pg_catalog") !== "pg_catalog";
}

/** The dangers of one node, at any depth of a statement. */
export function dangersAt(key: string, node: AstNode): (string | false | undefined)[] {
  return [
    /^(Update|Delete)Stmt$/.test(key) &&
      !node.whereClause &&
      `The ${spell(key)} has no WHERE, so it reaches every row.`,
    key === "AlterTableCmd" && dangerOf(node.subtype, node, `the step ${spell(node.subtype.slice(3))}`),
    isUnknownCall(key, node) &&
      `It calls ${nameParts(node.funcname).join(".")}, and the preview cannot see what that changes.`,
    node.behavior === "DROP_CASCADE" && "CASCADE also reaches whatever depends on them, beyond the objects named here.",
  ];
}
