import type { Settings } from "../config/table.ts";
import type { Reply } from "../core/tool.ts";
import type { Catalogue } from "./catalogue/catalogue.ts";
import type { IndexedTool } from "./catalogue/record.ts";
import { exposedName, type Recent } from "./exposed-names.ts";

/** Upstream tools under their exposed names. */
type ToolList = {
  /** Any tool that may be found, so that a client with an old list is still served. */
  find(name: string): IndexedTool | undefined;
  /** The pinned tools, and those found lately. */
  listed(recent: Recent, readOnly: boolean): Reply[];
};

export function createToolList(catalogue: Catalogue, settings: Settings): ToolList {
  const isOff = !settings["gateway.expose-found"] && settings["gateway.pin"].length === 0;
  let built: { entries: IndexedTool[]; byName: Map<string, IndexedTool>; pinned: Set<IndexedTool> } | undefined;

  function current(): NonNullable<typeof built> {
    const entries = catalogue.entries();
    if (built?.entries !== entries) {
      const pinned = new Set(entries.filter(({ server, tool }) => catalogue.policy().isPinned(server, tool.name)));
      const named = settings["gateway.expose-found"] ? entries : [...pinned];
      built = {
        entries,
        pinned,
        byName: new Map(named.map((entry) => [exposedName(entry.server, entry.tool.name), entry])),
      };
    }
    return built;
  }

  return {
    find: (name) => current().byName.get(name),
    listed(recent, readOnly) {
      if (isOff) return [];
      const { byName, pinned } = current();
      return [...byName]
        .filter(([name, entry]) => (pinned.has(entry) || recent.has(name)) && (entry.readOnly || !readOnly))
        .map(([name, { server, tool, readOnly: readOnlyHint }]) => ({
          name,
          title: tool.title,
          description: `[${server}] ${tool.description}`,
          inputSchema: wellFormed(tool.inputSchema),
          annotations: { ...hintsOf(tool.annotations), readOnlyHint },
        }));
    },
  };
}

// A client rejects the whole list for one tool that breaks the protocol's schema.

function wellFormed({ properties, required, ...rest }: Reply): Reply {
  const members = Object.entries(properties ?? {}).map(([name, each]) => [
    name,
    each && typeof each === "object" ? each : {},
  ]);
  const names = Array.isArray(required) ? required.map(String) : undefined;
  return { ...rest, type: "object", properties: Object.fromEntries(members), required: names };
}

function hintsOf(annotations: Reply = {}): Reply {
  return Object.fromEntries(
    Object.entries(annotations).filter(([name, value]) => name.endsWith("Hint") && typeof value === "boolean"),
  );
}
