import type { Reply } from "../core/tool.ts";

type RequestBatch = { waiting: number; answers: object[] };

/** Gathers the answers to a batch of requests, which must leave together as one list. */
type Batches = {
  expect(messages: Reply[]): void;
  /** Ends a request, with no answer if it was cancelled. False if it is in no batch. */
  settle(id: unknown, answer?: object): boolean;
};

export function createBatches(send: (answers: object[]) => void): Batches {
  const batchById = new Map<unknown, RequestBatch>();
  return {
    expect(messages) {
      const batch: RequestBatch = { waiting: 0, answers: [] };
      for (const { id, method } of messages) {
        const isId = typeof id === "string" || typeof id === "number";
        if (!isId || method === undefined || batchById.has(id)) continue;
        batchById.set(id, batch);
        batch.waiting++;
      }
    },
    settle(id, answer) {
      const batch = batchById.get(id);
      if (!batch) return false;
      batchById.delete(id);
      if (answer) batch.answers.push(answer);
      if (--batch.waiting === 0 && batch.answers.length > 0) send(batch.answers);
      return true;
    },
  };
}
