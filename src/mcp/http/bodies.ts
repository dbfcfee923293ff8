import { readBounded } from "../../core/bounded-body.ts";
import { MAX_MESSAGE_BYTES } from "../protocol.ts";
import { overLimit, refusal } from "./refusal.ts";

/** A body this small is always read, so that stalled uploads cannot lock out ordinary calls. */
const SMALL_BYTES = 16 * 1024;

/** Reads the bodies of requests, and refuses one that would take those still arriving above `maxBytes` in all. */
export function createBodyReader(maxBytes: number): (request: Request) => Promise<Uint8Array | Response> {
  let total = 0;
  return async (request) => {
    let held = 0;
    let fits = true;
    function hold(bytes: number): boolean {
      held += bytes;
      total += bytes;
      fits = held <= SMALL_BYTES || total <= maxBytes;
      return fits;
    }
    async function* whileItFits(): AsyncGenerator<Uint8Array> {
      for await (const chunk of request.body ?? []) {
        if (!hold(chunk.length)) return;
        yield chunk;
      }
    }

    try {
      const length = request.headers.get("content-length");
      const body = length
        ? hold(Number(length)) && (await request.bytes())
        : await readBounded(whileItFits(), MAX_MESSAGE_BYTES);
      if (!fits) return overLimit("http.max-pending-bytes");
      return body || refusal(413, "The message is too large: the limit is 4 MB. Nothing was run.");
    } catch {
      return refusal(400, "The body was cut off. Nothing was run.");
    } finally {
      total -= held;
    }
  };
}
