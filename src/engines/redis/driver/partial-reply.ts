import type { Resp } from "../command.ts";
import type { PartialReply } from "../errors.ts";

const KEPT_START_BYTES = 64 * 1024;

/** Reads RESP2 that ends in the middle of a reply. ioredis's own parser gives nothing of an unfinished one. */
export function readPartialReply(bytes: Buffer, repliesBefore: number): PartialReply {
  let at = 0;
  let nextBytes = 0;
  let nextStart: Buffer = Buffer.alloc(0);
  /** The arrays that the end falls in, outermost first. */
  const open: { items: Resp[]; count: number }[] = [];

  /** Undefined where the bytes end first. */
  function read(): Resp | undefined {
    const end = bytes.indexOf("\r\n", at);
    if (end < 0) return undefined;
    const kind = bytes.toString("latin1", at, at + 1);
    const line = bytes.subarray(at + 1, end);
    at = end + 2;
    if (kind === "+") return line;
    if (kind === ":") return String(line);
    if (kind === "-") return new Error(String(line));
    const size = Number(String(line));
    if (size < 0) return null;
    return kind === "$" ? readString(size) : readArray(size);
  }

  function readString(size: number): Buffer | undefined {
    const text = bytes.subarray(at, at + size);
    at += size + 2;
    if (at <= bytes.length) return text;
    nextBytes = size;
    nextStart = text.subarray(0, KEPT_START_BYTES);
    return undefined;
  }

  function readArray(count: number): Resp[] | undefined {
    const items: Resp[] = [];
    open.push({ items, count });
    while (items.length < count) {
      const item = read();
      if (item === undefined) return undefined;
      items.push(item);
    }
    open.pop();
    return items;
  }

  for (let skipped = 0; skipped < repliesBefore; skipped++) read();
  read();
  const [outer = { items: [], count: 0 }, inner] = open;
  const [first] = outer.items;
  const list = inner && outer.count === 2 && first instanceof Buffer ? { ...inner, cursor: String(first) } : outer;
  return { ...list, nextBytes, nextStart, nextName: inner?.items[0] };
}
