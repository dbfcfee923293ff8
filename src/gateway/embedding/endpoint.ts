import * as v from "valibot";
import { limitedText, redactorFor } from "../web.ts";
import type { Embed, Loaded } from "./local.ts";
import { unit } from "./vectors.ts";

const TIMEOUT_MS = { query: 5_000, passage: 120_000 };
const Models = v.object({ data: v.array(v.object({ id: v.string() })) });
const Embeddings = v.object({
  data: v.array(v.object({ index: v.optional(v.number(), 0), embedding: v.pipe(v.array(v.number()), v.nonEmpty()) })),
});

/** An OpenAI-compatible service. Without a model's name, it takes the first that the service lists. */
export async function openEndpoint(address: string, apiKey: string, named: string | undefined): Promise<Loaded> {
  const redact = redactorFor(address, apiKey);
  async function ask(path: string, timeoutMs: number, body?: object): Promise<unknown> {
    const url = new URL(address);
    url.pathname = url.pathname.replace(/(\/embeddings)?\/*$/, path);
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(timeoutMs),
    }).catch((error) => Promise.reject(new Error(redact(error.message))));
    const text = await limitedText(response).catch((error) => Promise.reject(new Error(redact(error.message))));
    if (!response.ok && body) throw new Error(`HTTP ${response.status}: ${redact(text).slice(0, 200)}`);
    try {
      return JSON.parse(text);
    } catch {
      return undefined;
    }
  }

  const listed = named ? undefined : await ask("/models", TIMEOUT_MS.query);
  const model = v.is(Models, listed) ? listed.data[0]?.id : named;
  const embed: Embed = async (input, purpose) => {
    const answer = v.safeParse(Embeddings, await ask("/embeddings", TIMEOUT_MS[purpose], { model, input }));
    if (!answer.success || answer.output.data.length !== input.length) {
      throw new Error("the answer does not hold one embedding for each text");
    }
    return answer.output.data.sort((a, b) => a.index - b.index).map((each) => unit(Float32Array.from(each.embedding)));
  };
  return { model, embed };
}
