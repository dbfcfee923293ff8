/** Markup that is safe to write as it is. */
export type Html = { markup: string };
type HtmlPart = Html | string | number | false | undefined | HtmlPart[];

function markupOf(part: HtmlPart): string {
  if (Array.isArray(part)) return part.map(markupOf).join("");
  if (typeof part === "object") return part.markup;
  // Control characters would be invisible, or would turn the text around them.
  const visible = String(part === false ? "" : (part ?? "")).replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
  return Bun.escapeHTML(visible);
}

/** A template tag that escapes everything put into it, other than its own results. */
export function html(texts: TemplateStringsArray, ...parts: HtmlPart[]): Html {
  return { markup: texts.map((text, at) => text + markupOf(parts[at])).join("") };
}
