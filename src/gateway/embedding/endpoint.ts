import * as v from "valibot";
import { limitedText, redactorFor } from "../web.ts";
import type { Embed, LoadedModel } from "./local.ts";
import { unit } from "./vectors.ts";

const TIMEOUT_MS = { query: 5_000, passage: 120_000 };
/** How long a request may wait in all for a service that says "too many requests". */
const PATIENCE_MS = { query: 1_500, passage: 180_000 };
const FIRST_PAUSE_MS = 250;
const TOO_MANY_REQUESTS = 429;
/** Asking for less would change nothing about these. */
const FINAL_STATUSES = [401, 403, 404, TOO_MANY_REQUESTS];
const json = v.pipe(v.string(), v.parseJson());
const Models = v.pipe(json, v.object({ data: v.array(v.object({ id: v.string() })) }));
const Embedding = v.object({ index: v.optional(v.number(), 0), embedding: v.pipe(v.array(v.number()), v.nonEmpty()) });
const Embeddings = v.pipe(json, v.object({ data: v.array(Embedding) }));

/** An OpenAI-compatible service. Without a model's name, it takes the first that the service lists. */
export async function openEndpoint(address: string, apiKey: string, named: string | undefined): Promise<LoadedModel> {
  const redact = redactorFor(address, apiKey);
  const redacted = (error: Error): Promise<never> => Promise.reject(new Error(redact(error.message)));

  async function ask(path: string, purpose: keyof typeof TIMEOUT_MS, body?: object): Promise<[Response, string]> {
    const url = new URL(address);
    url.pathname = url.pathname.replace(/(\/embeddings)?\/*$/, path);
    for (let waited = 0; ; ) {
      const response = await fetch(url, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MS[purpose]),
      }).catch(redacted);
      const text = await limitedText(response).catch(redacted);
      const pause = Math.max(Number(response.headers.get("retry-after")) * 1000 || waited, FIRST_PAUSE_MS);
      waited += pause;
      if (response.status !== TOO_MANY_REQUESTS || waited > PATIENCE_MS[purpose]) return [response, text];
      await Bun.sleep(pause);
    }
  }

  const listed = named ? undefined : v.safeParse(Models, (await ask("/models", "query"))[1]);
  const model = listed?.success ? listed.output.data[0]?.id : named;
  let mostTexts = Infinity;

  // Services limit the texts of one request, and each says so in its own way. So any refusal halves the request.
  const embed: Embed = async (texts, purpose) => {
    const vectors: Float32Array[] = [];
    while (vectors.length < texts.length) {
      const input = texts.slice(vectors.length, vectors.length + mostTexts);
      const [{ ok, status }, text] = await ask("/embeddings", purpose, { model, input });
      if (!ok) {
        if (input.length === 1 || FINAL_STATUSES.includes(status))
          throw new Error(`HTTP ${status}: ${redact(text).slice(0, 200)}`);
        mostTexts = Math.ceil(input.length / 2);
        continue;
      }
      const answer = v.safeParse(Embeddings, text);
      if (!answer.success || answer.output.data.length !== input.length)
        throw new Error("the answer does not hold one embedding for each text");
      const inOrder = answer.output.data.sort((a, b) => a.index - b.index);
      vectors.push(...inOrder.map((each) => unit(Float32Array.from(each.embedding))));
    }
    return vectors;
  };
  return { model, embed };
}
