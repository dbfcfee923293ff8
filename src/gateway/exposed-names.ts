import { digest } from "./cache.ts";
import type { IndexedTool } from "./catalogue/record.ts";

/** Clients put a prefix of their own before it, and model APIs take 64 characters. */
const MAX_NAME_CHARS = 48;
/** A found tool leaves at the first search after this many calls in which it was neither found nor used. */
const KEPT_FOR_CALLS = 5;

/** A name that every model API takes. It depends on nothing but its two parts, and differs whenever they do. */
export function exposedName(server: string, name: string): string {
  const plain = `${server}__${name}`;
  const isClear = /^[a-z][a-z\d-]*(_[a-z\d-]+)*$/i.test(server) && /^[\w-]+$/.test(name) && !/_h[\da-f]{8}$/.test(name);
  if (isClear && plain.length <= MAX_NAME_CHARS) return plain;
  const clean = (text: string): string => text.replace(/[^\w-]+/g, "_");
  const stem = `${clean(server)
    .replace(/^(?![a-z])/i, "s")
    .slice(0, 12)}__${clean(name)}`;
  return `${stem.slice(0, MAX_NAME_CHARS - 10)}_h${digest(JSON.stringify([server, name])).slice(0, 8)}`;
}

/** The tools that one client has found lately, by their exposed names. */
export type Recent = {
  /** Counts a call, which used this tool if it names one. */
  noteCall(name?: string): void;
  noteFound(entries: IndexedTool[]): void;
  has(name: string): boolean;
};

export function createRecent(): Recent {
  const lastSeen = new Map<string, number>();
  let calls = 0;
  return {
    noteCall(name) {
      calls++;
      if (name && lastSeen.has(name)) lastSeen.set(name, calls);
    },
    noteFound(entries) {
      for (const { server, tool } of entries) lastSeen.set(exposedName(server, tool.name), calls);
      for (const [name, seen] of lastSeen) if (calls - seen > KEPT_FOR_CALLS) lastSeen.delete(name);
    },
    has: (name) => lastSeen.has(name),
  };
}
