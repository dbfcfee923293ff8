import type { AnyNode, CallExpression } from "acorn";
import type { Settings } from "../../../config/table.ts";
import { type Failure, refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { spellingOf } from "../../../core/values/exact-json.ts";
import { holdsMask, maskRefusal } from "../../../core/values/mask-arguments.ts";
import { leavesOf, wouldRound } from "../json.ts";
import {
  applyEdits,
  CHECK_PUT_DOCUMENT,
  CHECK_READ_KEY,
  CHECK_WRITTEN_KEY,
  type TextEdit,
  wrap,
} from "./run-time-checks.ts";
import {
  ESCAPE_KEYS,
  LIFETIME_KEYS,
  ONLY_METHODS,
  REASONS,
  SCRIPT_KINDS,
  type ScriptKind,
  SYNTAX,
} from "./script-names.ts";
import { constantText, goesNoFurther, isWritten, keyOf, parseScript, type ScriptSyntax } from "./syntax.ts";

/**
 * The script guard keeps three things true. A script reaches only the globals that script-names.ts lists. It cannot
 * call a constructor or get at the global object. And it never writes a member whose name starts with @, on any object,
 * so it can neither set `@expires` nor swap `@metadata`, whatever it has aliased.
 */

export type ScriptRules = ScriptKind & {
  /** Names that the query binds: its aliases and declared functions. */
  bound?: string[];
  /** The alias of the patched document. */
  self?: string;
  allowPut?: boolean;
  /** The script must be one node of this type, as the server will take it to be. */
  whole?: AnyNode["type"];
};
type ScriptInspection = { syntax: ScriptSyntax; rules: ScriptRules; edits: TextEdit[] };

export const NO_DELETES =
  "Nothing can be deleted or expired through this server. Set a field such as IsDeleted instead.";

function scriptRefusal(what: string, hint = NO_DELETES): Failure {
  return refused(`The script is refused: ${what}.`, hint);
}

function callOf(callee: AnyNode, { parentOf }: ScriptSyntax): CallExpression | undefined {
  const parent = parentOf(callee);
  return parent.type === "CallExpression" && parent.callee === callee ? parent : undefined;
}

function isCallTo(node: AnyNode | undefined, names: string[]): node is CallExpression {
  return node?.type === "CallExpression" && node.callee.type === "Identifier" && names.includes(node.callee.name);
}

function checkAssign({ arguments: [target, ...sources] }: CallExpression): void {
  const hasPlainKeys = (source: AnyNode): boolean =>
    source.type === "ObjectExpression" && source.properties.every((each) => keyOf(each)?.startsWith("@") === false);
  if (target?.type === "ObjectExpression" || (target?.type !== "SpreadElement" && sources.every(hasPlainKeys))) return;
  throw scriptRefusal(
    "Object.assign could copy expiry metadata",
    "Assign field by field, or build a new object: this.Address = { ...this.Address, ...args.changes }.",
  );
}

function checkMethodUse(name: string, node: AnyNode, methods: string[], check: ScriptInspection): void {
  const { syntax, rules } = check;
  const object = name === "Object" ? node : callOf(node, syntax);
  const member = object && syntax.parentOf(object);
  const isMember = member?.type === "MemberExpression" && member.object === object;
  const call = isMember && methods.includes(keyOf(member) ?? "") && callOf(member, syntax);
  if (!call)
    throw scriptRefusal(`${name} may only be used to call ${methods.join(", ")}; its other methods can lose data`);
  if (rules.writes && keyOf(member) === "assign") checkAssign(call);
  if (keyOf(member) !== "increment") return;
  if (!rules.writes) throw scriptRefusal("only a patch may increment a time series");
  checkOwner(node, check);
}

function checkPut(node: AnyNode, { syntax, edits }: ScriptInspection): void {
  const given = callOf(node, syntax)?.arguments;
  if (!given?.[1] || given.some((each) => each.type === "SpreadElement")) {
    throw scriptRefusal("put may only be called as put(id, document)");
  }
  edits.push(...wrap(given[1], CHECK_PUT_DOCUMENT));
}

function checkOwner(node: AnyNode, { syntax, rules }: ScriptInspection): void {
  const first = callOf(node, syntax)?.arguments[0];
  const owner = isCallTo(first, ["id"]) ? first.arguments[0] : first;
  if (owner?.type === "ThisExpression" || (owner?.type === "Identifier" && owner.name === rules.self)) return;
  throw scriptRefusal(
    "it may increment only the counters and time series of the patched document",
    "Write incrementCounter(this, name, by) or timeseries(this, name).increment(by).",
  );
}

function checkFreeName(node: AnyNode & { name: string }, check: ScriptInspection): void {
  const { name } = node;
  const { names, bound, allowPut } = check.rules;
  const methods = ONLY_METHODS.get(name);
  if (name === "put" && allowPut) checkPut(node, check);
  else if (REASONS.has(name)) throw scriptRefusal(`${name} ${REASONS.get(name)}`);
  else if (!names.has(name) && !bound?.includes(name) && !name.startsWith("$")) {
    const hint = `Declare variables with let or const. The globals allowed here are: ${[...names].join(", ")}.`;
    throw scriptRefusal(`the name ${name.slice(0, 60)} is not known to be safe`, hint);
  } else if (methods) checkMethodUse(name, node, methods, check);
  else if (name === "incrementCounter") checkOwner(node, check);
}

/** A member access, or a property of a destructuring pattern, which reads a member too. */
function checkAccess(node: AnyNode, keyNode: AnyNode, { syntax, rules, edits }: ScriptInspection): void {
  const key = keyOf(node);
  const writes = rules.writes && isWritten(node, syntax);
  if (key !== undefined) {
    if (key === "delete" && callOf(node, syntax)) throw scriptRefusal("a delete method deletes data");
    if (ESCAPE_KEYS.includes(key)) throw scriptRefusal(`${key} would hide what the script does`);
    if (writes && key.startsWith("@"))
      throw scriptRefusal("it writes a name that starts with @, and those belong to RavenDB");
    return;
  }
  if (callOf(node, syntax))
    throw scriptRefusal("it calls a method whose name is computed", "Name the method: object.method().");
  if (!rules.writes || syntax.isNumeric(keyNode)) return;
  const object = node.type === "MemberExpression" ? node.object : node;
  if (writes && (keyOf(object) === "@metadata" || isCallTo(object, ["getMetadata", "metadataFor"]))) {
    throw scriptRefusal("it writes metadata under a computed name, which could be @expires");
  }
  if (rules.writes === "checked") edits.push(...wrap(keyNode, writes ? CHECK_WRITTEN_KEY : CHECK_READ_KEY));
  else if (writes || !goesNoFurther(node, syntax)) {
    throw scriptRefusal(
      "a task's script is stored as written, so it may not compute this member's name",
      "Name the member, write [+i] for a position, or build a new object: this.A = { ...this.A, [name]: value }.",
    );
  }
}

function checkThis(node: AnyNode, { syntax, rules }: ScriptInspection): void {
  let owner = node;
  while (!/^(Program|Function)/.test(owner.type)) owner = syntax.parentOf(owner);
  if (owner.type === "Program" && rules.hasThis) return;
  throw scriptRefusal(
    "`this` is not the document there, and could be the global object",
    "Use an arrow function or an alias.",
  );
}

function checkValue(text: string | undefined, spelling: string | undefined): void {
  const key = LIFETIME_KEYS.find((each) => text?.toLowerCase() === each);
  if (text && holdsMask(text)) throw maskRefusal("The script");
  if (key) throw scriptRefusal(`it holds ${key}, which makes the server delete, archive or rewrite a document later`);
  if (spelling && /^-?[\d.]+$/.test(spelling) && wouldRound(spelling)) {
    throw scriptRefusal(
      `JavaScript would round the number ${spelling.slice(0, 60)}`,
      "Use preview_put_document, which is exact.",
    );
  }
}

function checkNode(node: AnyNode, check: ScriptInspection): void {
  const { syntax, rules } = check;
  if (!SYNTAX.has(node.type) || ("async" in node && (node.async || node.generator))) {
    throw scriptRefusal(`it uses syntax that is not allowed (${node.type})`, "Use plain statements and functions.");
  }
  if (node.type === "ThisExpression") checkThis(node, check);
  if (node.type === "MemberExpression") checkAccess(node, node.property, check);
  if (node.type === "Property" && syntax.parentOf(node).type === "ObjectPattern") checkAccess(node, node.key, check);
  else if (node.type === "Property" && (node.kind !== "init" || keyOf(node) === "__proto__")) {
    throw scriptRefusal("getters, setters and __proto__ would hide what the script does");
  }
  if (rules.writes) checkValue(constantText(node), node.type === "Literal" ? node.raw : undefined);
}

/** A brace in a regular expression or template can make RQL and JavaScript end a block at different places. */
function checkWhole(source: string, { syntax, rules }: ScriptInspection): void {
  const spans = ({ type, start, end }: AnyNode): boolean =>
    type === rules.whole && start <= 1 && end >= source.length - 1;
  if (rules.whole && !syntax.nodes.some(spans))
    throw scriptRefusal("its braces do not match", "Correct it and call again.");
}

/** Throws a refusal, or gives the script to send: the same, without comments and with its run-time checks. */
export function guardScript(source: string, rules: ScriptRules): string {
  const isGiven = (name: string): boolean =>
    rules.names.has(name) || name.startsWith("$") || rules.bound?.includes(name) === true;
  const check: ScriptInspection = { syntax: parseScript(source, isGiven, rules.writes === "stored"), rules, edits: [] };
  checkWhole(source, check);
  for (const node of check.syntax.freeNames) checkFreeName(node, check);
  for (const node of check.syntax.nodes) checkNode(node, check);
  for (const { start, end } of check.syntax.comments) {
    if (source[start] !== "/") throw scriptRefusal("engines disagree on HTML comments", "Write comments with //.");
    // Line breaks stay, since they end statements and number the lines of an error.
    check.edits.push({ start, end, text: source.slice(start, end).replace(/.+/g, " ") });
  }
  return applyEdits(source, check.edits);
}

export function patchRules(settings: Settings): ScriptRules {
  return { ...SCRIPT_KINDS.patch, allowPut: settings["ravendb.allow-script-put"] };
}

export function guardPatch(script: string, settings: Settings): string {
  return guardScript(script, patchRules(settings));
}

/** The values that a patch gets as `args` and `$name`. */
export function checkParameters(parameters: Reply = {}): Reply {
  for (const leaf of leavesOf(parameters)) checkValue(typeof leaf === "string" ? leaf : undefined, spellingOf(leaf));
  return parameters;
}
