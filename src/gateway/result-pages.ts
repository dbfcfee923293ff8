import { isRecord } from "../core/arguments.ts";
import { invalid } from "../core/failure.ts";
import type { Reply } from "../core/tool.ts";
import { cutText, jsonBytes } from "../core/truncate.ts";
import { parseUnrounded } from "../core/values/exact-json.ts";

/** Of all results that wait to be read on. The oldest go first, and the newest always stays. */
const MAX_KEPT_CHARS = 64_000_000;
/** A client shows images and sound to the model as such, not as text. Model APIs take about this much. */
const MAX_MEDIA_BYTES = 5_000_000;
const MAX_MEDIA_BLOCKS = 20;
/** For the frame of a page and the note at its end, beside the names of the server and the tool. */
const FRAME_BYTES = 600;
const MIN_PAGE_BYTES = 100;

type ResultOrigin = { client: string; server: string; tool: string };

/** Keeps what an upstream's result has beyond the reply limit, so that reading on never runs the tool again. */
export type ResultPages = {
  /** The result itself, if it fits. */
  first(source: ResultOrigin, result: Reply, maxBytes: number): Reply;
  next(source: ResultOrigin, cursor: string, maxBytes: number): Reply;
  forget(client: string): void;
};

function isMedia(block: unknown): boolean {
  if (!isRecord(block)) return false;
  const { type, resource } = block;
  const isBinary = isRecord(resource) && typeof resource.blob === "string";
  return (
    type === "image" || type === "audio" || (isBinary && /^(image|audio)\/|\/pdf$/.test(String(resource.mimeType)))
  );
}

function textOf(block: unknown): string {
  return isRecord(block) && block.type === "text" && typeof block.text === "string"
    ? block.text
    : JSON.stringify(block);
}

/** Servers send their data twice: as text, and as structured content that is that text parsed or wrapped. */
function repeatsText(structured: unknown, texts: string[], content: unknown[]): boolean {
  const members = isRecord(structured) ? Object.values(structured) : [];
  const forms = members.length === 1 ? [structured, members[0]] : [structured];
  if (forms.some((form) => form === texts.join("\n") || Bun.deepEquals(form, content))) return true;
  const spellings = forms.map((form) => JSON.stringify(form));
  return texts.some((text) => {
    try {
      return spellings.includes(JSON.stringify(parseUnrounded(text)));
    } catch {
      return false;
    }
  });
}

export function createResultPages(): ResultPages {
  const kept = new Map<string, ResultOrigin & { text: string }>();

  function keep(source: ResultOrigin, text: string): string {
    let room = MAX_KEPT_CHARS - text.length;
    for (const [id, older] of [...kept].reverse()) {
      room -= older.text.length;
      if (room < 0) kept.delete(id);
    }
    const id = crypto.randomUUID().slice(0, 8);
    kept.set(id, { ...source, text });
    return id;
  }

  function page(
    { server, tool }: ResultOrigin,
    id: () => string,
    whole: string,
    from: number,
    maxBytes: number,
  ): Reply[] {
    const room = Math.max(MIN_PAGE_BYTES, maxBytes - FRAME_BYTES - 2 * jsonBytes([server, tool]));
    const text = cutText(whole.slice(from, from + room), Infinity, room);
    const end = from + text.length;
    if (end >= whole.length) return [{ type: "text", text }];
    const note = {
      truncated: true,
      total_chars: whole.length,
      next: { server, tool, cursor: `${id()}:${end}` },
      hint:
        "To read on, give next to call_read_tool. The tool does not run again. " +
        "The cursor ends in a character offset, which you may change to skip ahead.",
    };
    return [text, JSON.stringify(note)].map((each) => ({ type: "text", text: each }));
  }

  return {
    first(source, result, maxBytes) {
      const { content, structuredContent, ...rest } = result;
      const blocks: unknown[] = Array.isArray(content) ? content : [];
      let mediaBytes = 0;
      const media = blocks
        .filter(isMedia)
        .slice(0, MAX_MEDIA_BLOCKS)
        .filter((block) => {
          mediaBytes += jsonBytes(block);
          return mediaBytes <= MAX_MEDIA_BYTES;
        });
      const others = blocks.filter((block) => !media.includes(block));
      if (jsonBytes({ ...result, content: others }) <= maxBytes) return result;

      const texts = others.map(textOf);
      // Small members stay where they are. A large one joins the text, unless it only repeats it.
      const staying: Reply = {};
      const moved: string[] = [];
      for (const [name, value] of Object.entries({ isError: rest.isError, ...rest, structuredContent })) {
        if (value === undefined) continue;
        // Some clients show nothing but the structured content if there is any, and would hide the note.
        const mayStay = name !== "structuredContent" && jsonBytes({ ...staying, [name]: value }) <= maxBytes / 4;
        if (mayStay) staying[name] = value;
        else if (name !== "structuredContent" || !repeatsText(value, texts, blocks))
          moved.push(JSON.stringify({ [name]: value }));
      }
      const whole = [...texts, ...moved].join("\n");
      const shown = page(source, () => keep(source, whole), whole, 0, maxBytes - jsonBytes(staying));
      return { ...staying, content: [...shown, ...media] };
    },
    next(source, cursor, maxBytes) {
      const [, id = "", offset] = /^(\w+):(\d{1,9})$/.exec(cursor) ?? [];
      const result = kept.get(id);
      if (result?.client !== source.client || result.server !== source.server || result.tool !== source.tool)
        throw invalid(
          "That cursor is unknown, or its result is no longer kept.",
          "Take it from the result's last block.",
        );
      if (Number(offset) >= result.text.length)
        throw invalid(`The result has only ${result.text.length} characters.`, "Use a smaller offset in the cursor.");
      // An offset that the model chose may point into the middle of a character.
      const from =
        Number(offset) - Number(/^[\uDC00-\uDFFF]/.test(result.text.charAt(Number(offset))) && offset !== "0");
      return { content: page(source, () => id, result.text, from, maxBytes) };
    },
    forget(client) {
      for (const [id, result] of kept) if (result.client === client) kept.delete(id);
    },
  };
}
