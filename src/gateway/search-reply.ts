import { ENVELOPE_BYTES } from "../core/reply-budget.ts";
import type { Reply } from "../core/tool.ts";
import { cutText, jsonBytes } from "../core/truncate.ts";
import type { Hit } from "./ranking/ranker.ts";
import type { SearchResult } from "./search.ts";

const MAX_ALTERNATIVES = 10;
const SHORT_DESCRIPTION_CHARS = 160;
/** Of the reply limit. */
const INSTRUCTIONS_SHARE = 0.25;

function rowOf({ entry, score, alternatives }: Hit): Reply & { description: string } {
  const others = alternatives.slice(0, MAX_ALTERNATIVES).map(({ server, tool }) => ({ server, tool: tool.name }));
  return {
    server: entry.server,
    tool: entry.tool.name,
    description: entry.tool.description,
    input_schema: entry.tool.inputSchema,
    read_only: entry.readOnly,
    score: Math.round(score * 1000) / 1000,
    alternatives: others.length > 0 ? others : undefined,
  };
}

/** Instructions that do not fit after those of a better hit come with the server's next search result. */
function newInstructions({ instructions }: SearchResult, maxBytes: number, instructed: Set<string>): Reply | undefined {
  const shown: [string, string][] = [];
  for (const [server, whole] of instructions ?? []) {
    if (instructed.has(server)) continue;
    const start = cutText(whole, Infinity, maxBytes);
    const text = start === whole ? whole : `${start} [cut]`;
    if (shown.length > 0 && jsonBytes([...shown, [server, text]]) > maxBytes) continue;
    shown.push([server, text]);
    instructed.add(server);
  }
  return shown.length > 0 ? Object.fromEntries(shown) : undefined;
}

/**
 * Within the reply limit every hit is named. The best get their whole text and schema, as far as there is room.
 * `instructed` holds the servers whose instructions this client has seen.
 */
export function searchReply(found: SearchResult, maxBytes: number, instructed: Set<string> = new Set()): Reply {
  const rows = found.hits.map(rowOf);
  if (rows.length === 0)
    return { tools: [], hint: "Nothing matched. Say what the tool should do in other words.", ...found.notes };
  const notes = {
    ...found.notes,
    instructions: newInstructions(found, Math.floor(maxBytes * INSTRUCTIONS_SHARE), instructed),
  };
  let room = maxBytes - ENVELOPE_BYTES - jsonBytes(notes);
  if (rows.length === 1 || jsonBytes(rows) <= room) return { tools: rows, ...notes };
  const short = rows.map((row) => {
    const description = cutText(row.description, SHORT_DESCRIPTION_CHARS);
    return { ...row, description, input_schema: undefined, shortened: true };
  });
  room -= jsonBytes(short);
  const tools = rows.map((row, at) => {
    const more = jsonBytes(row) - jsonBytes(short[at]);
    if (more > room) return short[at];
    room -= more;
    return row;
  });
  return { hint: 'For a shortened tool\'s schema, search for "SERVER/TOOL" with limit 1.', ...notes, tools };
}
