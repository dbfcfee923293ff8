import { distance } from "fastest-levenshtein";
import * as v from "valibot";
import { isRecord } from "../../core/arguments.ts";
import type { Reply } from "../../core/tool.ts";
import { fitsPattern } from "../patterns.ts";
import { COMMENT_NAME, objectAt } from "./document.ts";

/** Patterns of tool names, each with whether it allows them. The last one that fits decides. */
export type ToolFilter = {
  rules: [pattern: string, isAllowed: boolean][];
  /** The patterns are about a client's own name for a tool: this, and then the tool's name in plain characters. */
  prefix?: string;
};

const plain = (name: string): string => name.replace(/[^\w-]/g, "_");

export function passes({ rules, prefix }: ToolFilter, tool: string): boolean {
  const name = prefix === undefined ? tool : prefix + plain(tool);
  return rules.findLast(([pattern]) => fitsPattern(pattern, name))?.[1] ?? true;
}

/** Gemini and Claude let a name be followed by arguments in brackets. */
const rule = (name: string, isAllowed: boolean): [string, boolean] => [name.replace(/\(.*/s, "").trim(), isAllowed];

export function onlyTools(names: string[]): ToolFilter {
  return { rules: [["*", false], ...names.map((name) => rule(name, true))] };
}

export function neverTools(names: string[], prefix?: string): ToolFilter {
  return { rules: names.map((name) => rule(name, false)), prefix };
}

const RESTRICTING_WORD =
  /tool|allow|den(y|ied)|block|forbid|[ei][xn]clu|(en|dis)abl|activ|only|filter|restrict|permi|polic|sandbox|hid(e|den)|ignore|skip|(white|black)list|access|roots|write|^off$|environment_id|_environment/i;
/** Keys of clients that look like restrictions, but are about approval, login or display. */
const HARMLESS_KEY =
  /^(alwaysAllow|auto_?Approve\w*|\w*approval_mode|\w*timeout\w*|oauth|auth|scopes|dev|settings|tags|icons?|watchPaths|metadata|supports_parallel_tool_calls|tool_input_schema_max_bytes|omit_tools_from|filterMapping|deferTools)$/i;

/** Whether a member that we do not read may limit what a server does: by its name, or by being a list of names. */
export function couldRestrict(key: string, value: unknown): boolean {
  if (value === null || HARMLESS_KEY.test(key) || (key === "sandboxEnabled" && value === false)) return false;
  if (COMMENT_NAME.test(key)) return false;
  if (RESTRICTING_WORD.test(key) || ["disabled", "enabled"].some((word) => distance(word, key) <= 2)) return true;
  if (Array.isArray(value)) return value.length > 0;
  return isRecord(value) && Object.entries(value).some(([name, member]) => couldRestrict(name, member));
}

export function cannotObey(key: string): Error {
  return new Error(
    `"${key}" may restrict it, and the gateway cannot obey that. Remove the key, and choose tools with ` +
      '"includeTools" or "excludeTools"',
  );
}

const serverName = v.union([
  v.string(),
  v.pipe(
    v.strictObject({ serverName: v.string() }),
    v.transform((each) => each.serverName),
  ),
]);
/** Lists of servers outside the entries: Gemini's, then Claude Code's. True for a list of the only ones allowed. */
const SERVER_LISTS: Record<string, boolean> = {
  "mcp.allowed": true,
  "mcp.excluded": false,
  allowMCPServers: true,
  excludeMCPServers: false,
  allowedMcpServers: true,
  deniedMcpServers: false,
  disabledMcpServers: false,
  disabledMcpjsonServers: false,
};
const TOOL_LISTS = ["tools.exclude", "excludeTools", "disabledTools", "permissions.deny"];
/** Outside the entries a file holds all of a client's settings, so only a plain name counts as a restriction. */
const RESTRICTING_SETTING =
  /^(dis(abled?|allowed)|den(y|ied)|excluded?|block(ed)?|included?|allow(ed)?|enabled|only)_?(mcp)?_?(servers|tools)$/i;

function namesAt(settings: Reply, path: string): string[] | undefined {
  const [first = "", second] = path.split(".");
  const parsed = v.safeParse(
    v.nullish(v.array(serverName)),
    second ? objectAt(settings, first)[second] : settings[first],
  );
  if (!parsed.success) throw cannotObey(path);
  return parsed.output ?? undefined;
}

/** The setting that turns a server off, if one does. */
export function settingThatExcludes(settings: Reply, server: string): string | undefined {
  const isServer = (name: string): boolean => name.trim().toLowerCase() === server.toLowerCase();
  return Object.entries(SERVER_LISTS).find(
    ([path, isOnly]) => namesAt(settings, path)?.some(isServer) === !isOnly,
  )?.[0];
}

/** `tools` switches and `permission` verdicts, of the file and then of its default agent. */
function openCodeFilter(settings: Reply, server: string): ToolFilter {
  const agent = objectAt(settings, "agent", String(settings.default_agent ?? "build"));
  const rules = [settings, agent].flatMap(({ tools, permission }) => {
    if (Array.isArray(permission)) throw cannotObey("permission");
    const verdicts = Object.entries(typeof permission === "string" ? { "*": permission } : objectAt(permission));
    return [
      ...Object.entries(objectAt(tools)).flatMap(([name, isOn]) =>
        typeof isOn === "boolean" ? [rule(name, isOn)] : [],
      ),
      ...verdicts.map(([name, verdict]) => rule(name, (isRecord(verdict) ? verdict["*"] : verdict) !== "deny")),
    ];
  });
  // Its `?` stands for one character. Taking it for any number in a denial errs on the safe side.
  return {
    rules: rules.map(([name, isAllowed]) => [isAllowed ? name : name.replaceAll("?", "*"), isAllowed]),
    prefix: `${plain(server)}_`,
  };
}

/** The default profile's choice of tools, and the agent's permissions. */
function zedFilters(settings: Reply, server: string): ToolFilter[] {
  const agent = objectAt(settings, "agent");
  const profileName = String(agent.default_profile ?? "write");
  const profile = objectAt(agent, "profiles", profileName);
  const allowsAll = (profile.enable_all_context_servers ?? profileName === "write") === true;
  const chosen = Object.entries(objectAt(profile, "context_servers", server, "tools"));
  const { default: usual, tools } = objectAt(agent, "tool_permissions");
  const start = `mcp:${server}:`;
  const verdicts = Object.entries(objectAt(tools)).flatMap(([key, each]) =>
    key.startsWith(start) ? [rule(key.slice(start.length), (objectAt(each).default ?? usual) !== "deny")] : [],
  );
  return [
    {
      rules: [["*", allowsAll], ...chosen.map(([name, on]) => rule(name, on === true))],
    },
    { rules: [["*", usual !== "deny"], ...verdicts] },
  ];
}

/** What a client's settings, outside the entry, say about one server's tools. */
export function filtersOfSettings(settings: Reply, server: string): ToolFilter[] {
  // `allowedTools` only spares a tool the client's prompt.
  const isRead = (key: string): boolean => key in SERVER_LISTS || TOOL_LISTS.includes(key) || key === "allowedTools";
  const unknown = Object.keys(settings).find((key) => RESTRICTING_SETTING.test(key) && !isRead(key));
  if (unknown) throw cannotObey(unknown);

  const claudeName = `mcp__${plain(server)}`;
  const denied = (namesAt(settings, "permissions.deny") ?? []).map((name) =>
    name === claudeName ? `${name}__*` : name,
  );
  const excluded = TOOL_LISTS.slice(0, -1).flatMap((path) => namesAt(settings, path) ?? []);
  return [
    neverTools(denied, `${claudeName}__`),
    ...[undefined, `${plain(server)}__`, `mcp_${plain(server)}_`].map((prefix) => neverTools(excluded, prefix)),
    ...("mcp" in settings ? [openCodeFilter(settings, server)] : []),
    ...("context_servers" in settings ? zedFilters(settings, server) : []),
  ].filter(({ rules }) => rules.length > 0);
}
