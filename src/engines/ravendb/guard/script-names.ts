/** The names that scripts may use. The server's script API grows with its releases, so all others are refused. */

function words(list: string): string[] {
  return list.trim().split(/\s+/);
}

const LANGUAGE = words(`
  undefined NaN Infinity isFinite isNaN parseFloat parseInt decodeURI decodeURIComponent encodeURI encodeURIComponent
  Array Boolean Date Error TypeError RangeError JSON Map Set Math Number Object RegExp String`);
const DOCUMENTS = words("id load getMetadata metadataFor cmpxchg");
const QUERIES = words(`
  args loadPath counter counterRaw timeseries lastModified output console startsWith endsWith regex compareDates
  toStringWithFormat convertJsTimeToTimeSpanString convertToTimeSpanString scalarToRawString spatial crypto`);
const PATCHES = [...LANGUAGE, ...DOCUMENTS, ...QUERIES, "incrementCounter"];

export type ScriptKind = {
  names: Set<string>;
  /** Whether `this` at the top level is the document. */
  hasThis?: boolean;
  /**
   * Set where the server saves what a script changes. A `checked` script gets checks added for what shows only as it
   * runs. A `stored` one is kept as it is written, so there such things are refused.
   */
  writes?: "checked" | "stored";
};

export const SCRIPT_KINDS = {
  patch: { names: new Set(PATCHES), hasThis: true, writes: "checked" },
  aiUpdate: { names: new Set(PATCHES), hasThis: true, writes: "stored" },
  projection: { names: new Set([...LANGUAGE, ...DOCUMENTS, ...QUERIES, ...words("include includes count key sum")]) },
  index: {
    names: new Set([
      ...LANGUAGE,
      ...DOCUMENTS,
      ...words(`
        map groupBy counters timeSeries recurse boost createField createSpatialField createVector loadVector noTracking
        tryConvertToNumber attachmentsFor counterNamesFor timeSeriesNamesFor loadAttachment loadAttachments`),
    ]),
  },
  aiTransform: {
    names: new Set([
      ...LANGUAGE,
      ...DOCUMENTS,
      ...words(
        "ai embeddings text markdown html output console lastModified loadAttachment hasAttachment getAttachments",
      ),
    ]),
    hasThis: true,
  },
} satisfies Record<string, ScriptKind>;

function explained(reason: string, names: string): [string, string][] {
  return words(names).map((name) => [name, reason]);
}

/** Why the best-known of the other names are refused. */
export const REASONS = new Map([
  ...explained("deletes data", "del DeleteDocument deleteCounter"),
  ...explained("can delete attachments or move them away", "attachments"),
  ...explained("takes documents out of indexes and subscriptions", "archived"),
  ...explained(
    "can overwrite any document, and only a patch may call put, if ravendb.allow-script-put is on",
    "put PutDocument",
  ),
  ...explained("would hide what the script does", "eval Function globalThis Reflect Proxy ShadowRealm arguments"),
  ...explained("belongs to the server's own script", "execute __actual_func Raven_ExplodeArgs"),
]);

/** These objects have methods that lose data, so a script may only call these methods on them, on the spot. */
export const ONLY_METHODS = new Map([
  ["Object", words("keys values entries fromEntries assign hasOwn is groupBy")],
  ["timeseries", words("get getStats increment")],
]);

/** Members that lead to the engine's own objects, and from there to anything. */
export const ESCAPE_KEYS = words(
  "constructor prototype __proto__ __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__",
);

/** Metadata that makes the server delete, archive or rewrite a document later. */
export const LIFETIME_KEYS = ["@expires", "@archive-at", "@archived", "@refresh"];

/** All of the language but classes, `with`, modules, generators, async code and tagged templates. */
export const SYNTAX = new Set(
  words(`
    Program Identifier Literal TemplateLiteral TemplateElement Property SpreadElement RestElement SwitchCase CatchClause
    FunctionDeclaration VariableDeclaration VariableDeclarator ObjectPattern ArrayPattern AssignmentPattern
    ExpressionStatement BlockStatement EmptyStatement ReturnStatement LabeledStatement BreakStatement ContinueStatement
    IfStatement SwitchStatement ThrowStatement TryStatement WhileStatement DoWhileStatement ForStatement ForInStatement
    ForOfStatement ThisExpression ArrayExpression ObjectExpression FunctionExpression ArrowFunctionExpression
    UnaryExpression UpdateExpression BinaryExpression AssignmentExpression LogicalExpression MemberExpression
    ConditionalExpression CallExpression NewExpression SequenceExpression ChainExpression`),
);
