import type { Redis } from "ioredis";
import { Failure } from "../../../core/failure.ts";
import type { Command, Resp } from "../command.ts";
import { Dropped, ReplyTooLarge, serverFailure } from "../errors.ts";
import { bareCommand } from "./bare-command.ts";

const MAX_REPLY_BYTES = 4 * 1024 * 1024 + 64 * 1024;

export type Limits = { maxBytes?: number; timeoutMs?: number };

/** One socket. After any fault it is destroyed, so that no reply can reach the wrong caller. */
export type Connection = {
  address: string;
  /** Sends the commands together, with nothing between them. The server's errors come back as values. */
  send(db: number, commands: Command[], limits?: Limits): Promise<Resp[]>;
  /** Sends a command after which the server talks unasked, and passes on its bytes. Gives the cause of the end. */
  stream(command: Command, onData: (chunk: Buffer) => void): Promise<Failure>;
  isOpen(): boolean;
  close(): void;
};

type Batch = {
  replies: Resp[];
  expected: number;
  bytes: number;
  maxBytes: number;
  deadline: number;
  timeoutMs: number;
  /** The SELECT that this batch relies on, which may have been sent for an earlier one. */
  selection: Selection;
  resolve(replies: Resp[]): void;
  reject(failure: Failure): void;
};
type Selection = { db: number; error?: Error };

export function takeOver(client: Redis, address: string, defaultTimeoutMs: number): Connection {
  const { stream } = client;
  const waiting: Batch[] = [];
  let selection: Selection = { db: 0 };
  let actualDb = 0;
  let isOpen = true;
  let timer: Timer | undefined;
  let timerDue = Infinity;
  let replyStart: Buffer | undefined;
  let lastError = "";
  let unsent: (string | Buffer)[] = [];

  function destroy(failure: Failure, others: Failure = failure): void {
    isOpen = false;
    unsent = [];
    clearTimeout(timer);
    for (const [index, batch] of waiting.splice(0).entries()) batch.reject(index === 0 ? failure : others);
    stream.destroy();
  }

  function dropped(): Dropped {
    return new Dropped(`The connection to Redis at ${address} was lost${lastError && `: ${lastError}`}.`);
  }

  /** One timer serves all batches, since they are answered in order. */
  function watchDeadline(): void {
    const [oldest] = waiting;
    if (!oldest || oldest.deadline >= timerDue) return;
    clearTimeout(timer);
    timerDue = oldest.deadline;
    timer = setTimeout(() => {
      timerDue = Infinity;
      if (waiting[0] !== oldest) return watchDeadline();
      const message = `Redis at ${address} did not answer in ${oldest.timeoutMs} ms.`;
      destroy(new Failure("timeout", message, "Call again. If it repeats, Redis is blocked or out of reach."));
    }, timerDue - performance.now());
  }

  /** Commands that are ready together leave in one write. */
  function flush(): void {
    const parts = unsent;
    unsent = [];
    if (parts.length === 0) return;
    const isText = parts.every((part) => typeof part === "string");
    stream.write(
      isText ? parts.join("") : Buffer.concat(parts.map((p) => (typeof p === "string" ? Buffer.from(p) : p))),
    );
  }
  const outbox = {
    write(part: string | Buffer): void {
      if (unsent.push(part) === 1) process.nextTick(flush);
    },
  };

  function enqueue(command: Command, settle: (reply: Resp) => void): void {
    // Replies are taken as they are parsed, not through promises, so that bytes count against the right batch.
    const reject = (error: Error): void => (error.name === "ReplyError" ? settle(error) : destroy(dropped()));
    client.sendCommand(bareCommand(command, settle, reject), outbox as never);
  }

  function receive(reply: Resp): void {
    const [batch] = waiting;
    if (!batch || batch.replies.push(reply) < batch.expected) return;
    waiting.shift();
    replyStart = undefined;
    const { error } = batch.selection;
    if (error) batch.reject(serverFailure(new Error(`${error.message} (db ${batch.selection.db})`)));
    else batch.resolve(batch.replies);
  }

  stream.prependListener("data", (chunk: Buffer) => {
    const [batch] = waiting;
    if (!batch) return;
    // A chunk can hold the replies of many batches, so a batch is over its limit only if it is still unfinished.
    if (batch.bytes > batch.maxBytes) {
      return destroy(new ReplyTooLarge(batch.maxBytes, replyStart?.toString("latin1", 0, 256) ?? ""), dropped());
    }
    replyStart ??= chunk;
    batch.bytes += chunk.length;
  });
  client.on("error", (error: Error) => {
    lastError = error.message.replace(/\.? Please report this\.$/, "");
  });
  stream.once("close", () => destroy(dropped()));
  stream.once("end", () => destroy(dropped()));

  return {
    address,
    isOpen: () => isOpen,
    close: () => destroy(dropped()),
    stream(command, onData) {
      stream.removeAllListeners("data").on("data", (chunk: Buffer) => {
        try {
          onData(chunk);
        } catch {
          destroy(dropped());
        }
      });
      enqueue(command, receive);
      return new Promise((resolve) => stream.once("close", () => resolve(dropped())));
    },
    send(db, commands, { maxBytes = MAX_REPLY_BYTES, timeoutMs = defaultTimeoutMs } = {}) {
      if (!isOpen) return Promise.reject(dropped());
      if (commands.length === 0) return Promise.resolve([]);
      return new Promise((resolve, reject) => {
        if (selection.db !== db || selection.error) {
          const wanted: Selection = { db };
          selection = wanted;
          enqueue(["SELECT", String(db)], (reply) => {
            // A proxy without SELECT also fails the way back to the database that it never left.
            if (!(reply instanceof Error)) actualDb = db;
            else if (actualDb !== db) wanted.error = reply;
          });
        }
        const deadline = performance.now() + timeoutMs;
        const expected = commands.length;
        waiting.push({ replies: [], expected, bytes: 0, maxBytes, deadline, timeoutMs, selection, resolve, reject });
        for (const command of commands) enqueue(command, receive);
        watchDeadline();
      });
    },
  };
}
