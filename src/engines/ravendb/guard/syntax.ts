import { type AnyNode, type Comment, parse } from "acorn";
import { analyze, type Reference, type Variable } from "eslint-scope";
import { refused } from "../../../core/failure.ts";

const MAX_SCRIPT_CHARS = 64_000;
const MAX_DEPTH = 200;

/** A parsed script, with what the guard needs to know of its tree. */
export type ScriptSyntax = {
  /** Parents come before their children. */
  nodes: AnyNode[];
  parentOf(node: AnyNode): AnyNode;
  comments: Comment[];
  /** Uses of names that the script does not declare. */
  freeNames: (AnyNode & { name: string })[];
  /** Whether a key can only ever be a number, like the counter of a `for` loop. */
  isNumeric(node: AnyNode): boolean;
};

function parseTree(source: string, comments: Comment[]): AnyNode {
  if (source.length > MAX_SCRIPT_CHARS) throw refused(`A script may have at most ${MAX_SCRIPT_CHARS} characters.`);
  try {
    const options = { allowReturnOutsideFunction: true, allowHashBang: false, ranges: true, onComment: comments };
    return parse(source, { ecmaVersion: 2022, ...options });
  } catch (error) {
    const cause = error instanceof SyntaxError ? error.message : "it is nested too deeply";
    throw refused(`The script does not parse as JavaScript: ${cause}.`, "Correct it and call again.");
  }
}

/** Looks at every member, so that no kind of node can be passed over. */
function collect(node: AnyNode, depth: number, parents: Map<AnyNode, AnyNode>): void {
  if (depth > MAX_DEPTH) throw refused(`A script may be nested at most ${MAX_DEPTH} levels deep.`);
  for (const child of Object.values(node).flat()) {
    if (typeof child?.type !== "string") continue;
    parents.set(child, node);
    collect(child, depth + 1, parents);
  }
}

/** Every built-in method of these names gives a number. */
const POSITION_METHODS = ["findIndex", "findLastIndex", "indexOf", "lastIndexOf"];

/** Whether a script could make a method of its own under one of those names. It must write no computed member. */
function mayDefinePositionMethod(node: AnyNode, parent: AnyNode | undefined): boolean {
  const key = keyOf(node);
  if (key === undefined) return node.type === "Property";
  const given = parent?.type === "CallExpression" && parent.callee === node ? parent.arguments : undefined;
  if (POSITION_METHODS.includes(key)) return !given;
  // A reviver can put a function under any name.
  if (key === "parse") return given?.length !== 1 || given[0]?.type === "SpreadElement";
  return key === "fromEntries";
}

function isPositionCall(node: AnyNode): boolean {
  const call = node.type === "ChainExpression" ? node.expression : node;
  return call.type === "CallExpression" && POSITION_METHODS.includes(keyOf(call.callee) ?? "");
}

/** `isKnownNumber` judges names and calls. */
function isArithmetic(node: AnyNode, isKnownNumber: (node: AnyNode) => boolean): boolean {
  switch (node.type) {
    case "Literal":
      return typeof node.value === "number";
    case "UpdateExpression":
      return true;
    case "UnaryExpression":
      return ["+", "-", "~"].includes(node.operator);
    case "BinaryExpression":
      if (node.operator === "+") return [node.left, node.right].every((side) => isArithmetic(side, isKnownNumber));
      return ["-", "*", "/", "%", "|", "&", ">>"].includes(node.operator);
    default:
      return isKnownNumber(node);
  }
}

function holdsOnlyNumbers({ defs, references }: Variable, isPosition: (node: AnyNode) => boolean): boolean {
  // `partial` marks a write by destructuring or by a for-in or for-of loop. `i++` has no written expression.
  const writesNumber = ({ writeExpr, partial }: Reference & { partial?: boolean }): boolean =>
    !partial && (!writeExpr || isArithmetic(writeExpr as AnyNode, isPosition));
  return (
    defs.length > 0 &&
    defs.every((def) => def.type === "Variable") &&
    references.filter((reference) => reference.isWrite()).every(writesNumber)
  );
}

/**
 * `given` says which names the server binds around the script. `writesOnlyNamedMembers` says that the caller refuses
 * every write under a computed name, so that the result of `findIndex` can be trusted to be a number.
 */
export function parseScript(
  source: string,
  given: (name: string) => boolean,
  writesOnlyNamedMembers = false,
): ScriptSyntax {
  const comments: Comment[] = [];
  const root = parseTree(source, comments);
  const parents = new Map([[root, root]]);
  collect(root, 0, parents);

  // As in the server, the script is the body of a function.
  const scopes = analyze(root as never, { ecmaVersion: 2022, nodejsScope: true, fallback: "iteration" });
  const freeNames = (scopes.globalScope?.through ?? []).map((reference) => reference.identifier as never);
  // `arguments.callee` could call the script again with the global object as `this`.
  const implicit = scopes.scopes.flatMap((scope) => scope.set.get("arguments")?.references ?? []);
  for (const { identifier } of implicit) freeNames.push(identifier as never);
  const hasOwnMethods = !writesOnlyNamedMembers || parents.entries().some((pair) => mayDefinePositionMethod(...pair));
  const isPosition = (node: AnyNode): boolean => !hasOwnMethods && isPositionCall(node);
  // Judged by name and not by scope, because `var` and function hoisting can make two declarations one variable.
  const isCounter = new Map<string, boolean>(freeNames.map(({ name }) => [name, false]));
  for (const variable of scopes.scopes.flatMap((scope) => scope.variables)) {
    const { name } = variable;
    isCounter.set(name, isCounter.get(name) !== false && !given(name) && holdsOnlyNumbers(variable, isPosition));
  }
  return {
    nodes: [...parents.keys()],
    parentOf: (node) => parents.get(node) ?? root,
    comments,
    freeNames,
    isNumeric: (node) =>
      isArithmetic(node, (part) => (part.type === "Identifier" ? isCounter.get(part.name) === true : isPosition(part))),
  };
}

/** The text that an expression always gives, if it is made of literals alone. */
export function constantText(node: AnyNode): string | undefined {
  if (node.type === "Literal") return typeof node.value === "string" ? node.value : undefined;
  if (node.type === "TemplateLiteral" && node.expressions.length === 0)
    return node.quasis[0]?.value.cooked ?? undefined;
  if (node.type !== "BinaryExpression" || node.operator !== "+") return undefined;
  const right = constantText(node.right);
  const left = right === undefined ? undefined : constantText(node.left);
  return left === undefined ? undefined : left + right;
}

/** The name of a member or property, if it is known before the script runs. */
export function keyOf(node: AnyNode): string | undefined {
  const key = node.type === "MemberExpression" ? node.property : node.type === "Property" ? node.key : undefined;
  if (!key) return undefined;
  if (key.type === "Literal") return String(key.value);
  return key.type === "Identifier" && !("computed" in node && node.computed) ? key.name : constantText(key);
}

/** Whether a value is only tested or has a member set, as in `list[i].Done = true`, so that nothing can call it. */
export function goesNoFurther(node: AnyNode, syntax: ScriptSyntax): boolean {
  const parent = syntax.parentOf(node);
  switch (parent.type) {
    case "MemberExpression":
      return parent.object === node && goesNoFurther(parent, syntax);
    case "ChainExpression":
    case "LogicalExpression":
      return goesNoFurther(parent, syntax);
    case "AssignmentExpression":
      // `a.b ||= c` gives the old value.
      return (
        parent.left === node && (parent.operator === "=" || syntax.parentOf(parent).type === "ExpressionStatement")
      );
    case "UpdateExpression":
    case "UnaryExpression":
      return true;
    case "BinaryExpression":
      return parent.operator !== "instanceof";
    default:
      return "test" in parent && parent.test === node;
  }
}

/** Whether an expression is assigned to or deleted. */
export function isWritten(node: AnyNode, syntax: ScriptSyntax): boolean {
  const parent = syntax.parentOf(node);
  switch (parent.type) {
    case "AssignmentExpression":
    case "AssignmentPattern":
    case "ForInStatement":
    case "ForOfStatement":
      return parent.left === node;
    case "UpdateExpression":
    case "ArrayPattern":
    case "RestElement":
      return true;
    case "UnaryExpression":
      return parent.operator === "delete";
    case "ChainExpression":
      return isWritten(parent, syntax);
    case "Property":
      return parent.value === node && syntax.parentOf(parent).type === "ObjectPattern";
    default:
      return false;
  }
}
