import { isRecord } from "../../core/arguments.ts";
import type { Reply } from "../../core/tool.ts";
import { objectAt } from "./document.ts";

const SSE_PATH = "/sse";

function pathsOf(route: unknown): string[] {
  const { matches } = objectAt(route);
  if (!Array.isArray(matches) || matches.length === 0) return ["/"];
  return matches
    .map((match) => objectAt(match, "path"))
    .map(({ exact, pathPrefix }) => exact ?? pathPrefix)
    .map((path) => (typeof path === "string" && path.startsWith("/") ? path : "/"));
}

/** A listener is one SSE server, unless its routes have paths of their own. Then each of those is a server. */
function serversOf(name: string, listener: Reply, origin: string): [string, Reply][] {
  const routes = Object.values(listener.routes ?? {});
  const whole: [string, Reply] = [name, { type: "sse", url: origin + SSE_PATH }];
  if (routes.length === 0) return [whole];
  const servers = routes.map((route): [string, Reply] => {
    const paths = pathsOf(route);
    if (paths.some((path) => path === "/" || path === SSE_PATH)) return whole;
    return [`${name}${paths[0] ?? ""}`, { url: origin + (paths[0] ?? "") }];
  });
  return [...new Map(servers)];
}

/** The entries that the `binds` of Agent Gateway's config dump stand for. */
export function entriesOfDump(binds: unknown[], host: string): Reply {
  const entries = new Map<string, Reply>();
  for (const bind of binds.filter(isRecord)) {
    const address = bind.address ?? bind.port;
    const port = typeof address === "string" ? address.match(/(?<!\d)\d+$/) : null;
    for (const listener of Object.values(bind.listeners ?? {}).filter(isRecord)) {
      const label = listener.listenerName ?? listener.name;
      if (typeof label !== "string" || label === "") continue;
      const origin = `${listener.protocol === "HTTPS" ? "https" : "http"}://${host}:${port}`;
      // Listeners of different ports often have the same name.
      for (const [name, entry] of serversOf(label.replace(/^listener-/, ""), listener, origin))
        entries.set(entries.has(name) ? `${name}-${port}` : name, entry);
    }
  }
  return Object.fromEntries(entries);
}
