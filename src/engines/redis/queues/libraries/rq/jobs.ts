import { decodeValue } from "../../../../../core/values/decoders/decode.ts";
import { streamEntriesOf } from "../../../replies.ts";
import type { FailedJob } from "../../library.ts";
import type { Queue } from "../../queue.ts";
import type { QueueReader } from "../../reader.ts";
import { type Bytes, toBuffer, toText } from "../../stored-values.ts";
import { pythonReason } from "../reads.ts";

export function jobKey({ prefix }: Queue, id: Bytes): Bytes {
  return `${prefix}job:${id}`;
}

export function registryKey({ prefix, name }: Queue, registry: string): Bytes {
  return `${prefix}${registry}:${name}`;
}

/** The traceback is in the job's last result. Before version 1.12, and before Redis 5, it is in the job itself. */
export async function failureOf(
  queue: Queue,
  id: Bytes,
  reader: QueueReader,
): Promise<Pick<FailedJob, "name" | "reason" | "traceback">> {
  const [[description = "", own = ""], results] = await Promise.all([
    reader.texts("HMGET", jobKey(queue, id), "description", "exc_info"),
    reader.reply("XREVRANGE", `${queue.prefix}results:${id}`, "+", "-", "COUNT", 1),
  ]);
  const [last] = results instanceof Error ? [] : streamEntriesOf(results);
  const encoded = last?.fields.find(([name]) => String(name) === "exc_string")?.[1];
  const traceback = String(decodeValue(encoded ? Buffer.from(String(encoded), "base64") : toBuffer(own)).bytes);
  return {
    // The description goes on with the arguments.
    name: /^[\w.]+(?=\()/.exec(toText(description))?.[0],
    reason: pythonReason(traceback) || undefined,
    traceback: async () => traceback,
  };
}
