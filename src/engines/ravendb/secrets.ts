import { mapStrings } from "../../core/map-strings.ts";
import { isSecretSetting } from "../../core/values/secrets/names.ts";

// The server's own credentials, in tasks and settings. No tool needs them, so unlike a mask they cannot be revealed.

export const HIDDEN = "***";
/** RavenDB's members that hold a credential among other things. */
const HOLDS_CREDENTIAL = /(?:ConnectionString|Certificate\w*Base64|\.Headers)$/i;
/** A name in a connection string or a URL. */
const PAIR_NAME = /(?<![\w-])([\w-]{1,40}(?: [\w-]{1,40})?) {0,3}= {0,3}/g;
const PAIR_VALUE = /"[^"]*"|'[^']*'|\{[^}]*\}|[^;\r\n]*/y;
/** These hold code or prose that may be edited and sent back. They get ordinary masks, which no write accepts. */
const EDITABLE = /(?:Script|Query|Prompt|SampleObject|JsonSchema)$/;

/** Hides the value in `Password=...;`, and the signature of a signed URL. */
export function hidePairs(text: string): string {
  let shown = "";
  let copied = 0;
  for (const { 0: head, 1: name = "", index } of text.matchAll(PAIR_NAME)) {
    if (index < copied || !isSecretSetting(name)) continue;
    PAIR_VALUE.lastIndex = index + head.length;
    shown += text.slice(copied, PAIR_VALUE.lastIndex) + HIDDEN;
    PAIR_VALUE.test(text);
    copied = PAIR_VALUE.lastIndex;
  }
  return shown + text.slice(copied);
}

export function hideSecrets<T>(value: T, redact: (text: string) => string, name = ""): T {
  function hide(text: string, holder: string): string {
    if (text === "" || EDITABLE.test(holder)) return text;
    return isSecretSetting(holder) || HOLDS_CREDENTIAL.test(holder) ? HIDDEN : redact(hidePairs(text));
  }
  return mapStrings(value, hide, name);
}
