import { isRecord } from "../core/arguments.ts";
import type { Reply } from "../core/tool.ts";
import { jsonBytes } from "../core/truncate.ts";

// The protocol has no pages for prompts and resources, so a long one is cut as a tool's result is, and read on the same way.

const PROMPT_FRAME_BYTES = 100;

/** Gives the result back if it fits, and otherwise its first page. */
export type FirstPage = (result: Reply, maxBytes: number) => Reply;

function recordsOf(list: unknown): Reply[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

function textBlock(text: unknown): Reply {
  return { type: "text", text };
}

export function pagedPrompt(prompt: Reply, maxBytes: number, firstPage: FirstPage): Reply {
  const messages = recordsOf(prompt.messages);
  const hasRoles = messages.some(({ role }) => role !== "user");
  const whole = {
    content: messages.flatMap(({ role, content }) => (hasRoles ? [textBlock(`${role}:`), content] : [content])),
  };
  const page = firstPage(whole, maxBytes - PROMPT_FRAME_BYTES - jsonBytes(prompt.description ?? ""));
  if (page === whole) return prompt;
  return { ...prompt, messages: recordsOf(page.content).map((content) => ({ role: "user", content })) };
}

/** Binary data and an app's page are for the client, which has no use for a part of one. */
export function pagedResource(resource: Reply, maxBytes: number, firstPage: FirstPage): Reply {
  const contents = recordsOf(resource.contents);
  const texts = contents.filter(({ text, uri }) => typeof text === "string" && !String(uri).startsWith("ui://"));
  if (jsonBytes({ contents: texts }) <= maxBytes) return resource;
  const labelled = texts.flatMap(({ uri, text }) => (texts.length > 1 ? [`${uri}:`, text] : [text]));
  const frame = { uri: texts[0]?.uri, mimeType: "text/plain" };
  const page = firstPage({ content: labelled.map(textBlock) }, maxBytes - 2 * jsonBytes(frame));
  const shown = recordsOf(page.content).map(({ text }) => ({ ...frame, text }));
  return { ...resource, contents: [...shown, ...contents.filter((each) => !texts.includes(each))] };
}
