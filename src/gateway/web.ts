import { unescape as decode } from "node:querystring";
import { readBounded } from "../core/bounded-body.ts";
import { createRedactor } from "../core/redact.ts";
import { secretsOf } from "./servers/secrets.ts";

export const MAX_TEXT_BYTES = 16_000_000;

/** A response's text. It stops reading, and throws, at the limit. */
export async function limitedText(response: Response): Promise<string> {
  const bytes = await readBounded(response.body, MAX_TEXT_BYTES);
  if (!bytes) throw new Error("the answer is larger than 16 MB");
  return new TextDecoder().decode(bytes);
}

/** Cleans what is said of a request to `url`: fetch's errors quote the address, and a server may quote a key. */
export function redactorFor(url: string, apiKey = ""): (text: string) => string {
  const { hide, redact } = createRedactor();
  const { username, password } = new URL(url);
  // A user without a password is a token.
  const secrets = [...secretsOf({ transport: "http", url, headers: {} }), password || username, apiKey];
  for (const secret of secrets) for (const form of [secret, decode(secret)]) hide(form);
  return redact;
}
