import { protobufFields } from "../../../../../core/values/decoders/protobuf.ts";
import type { FailedJob } from "../../library.ts";
import type { Queue } from "../../queue.ts";
import type { QueueReader } from "../../reader.ts";
import { ageOf, type Bytes, toBuffer } from "../../stored-values.ts";

/** Field numbers of asynq's TaskMessage. */
const TASK = { type: 1, error: 7, lastFailedAt: 11 };

export function taskKey({ key }: Queue, id: Bytes): Bytes {
  return `${key}:t:${id}`;
}

export async function failureOf(
  key: Bytes,
  reader: QueueReader,
  now: number,
): Promise<Pick<FailedJob, "name" | "reason" | "seconds">> {
  const task = protobufFields(toBuffer((await reader.field(key, "msg")) ?? ""));
  return {
    name: task?.get(TASK.type)?.toString(),
    reason: task?.get(TASK.error)?.toString(),
    seconds: ageOf(task?.get(TASK.lastFailedAt), now),
  };
}
