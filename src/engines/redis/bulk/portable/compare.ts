import { bytesOf } from "../../command.ts";
import { pack } from "../../conditions.ts";
import type { RedisCall } from "../../dialect.ts";
import type { Shown } from "../../replies.ts";
import { argOf } from "./form.ts";
import { formFor } from "./pieces.ts";
import { type ReadKey, readKeys } from "./read-keys.ts";

export type Likeness = "new" | "same" | "different";

/** The same on any server that holds the same value, however that was cut into pieces. Expiry times do not count. */
async function digestOf(read: ReadKey): Promise<string> {
  const inOrder = new Bun.CryptoHasher("sha1");
  let inAnyOrder = 0n;
  let kind = "";
  for await (const { type, value } of read.pieces) {
    kind = type;
    const elements = formFor(type).unordered?.(value);
    if (elements) for (const each of elements) inAnyOrder += Bun.hash.xxHash64(JSON.stringify(each));
    else if (type === "string") inOrder.update(bytesOf(argOf(value as Shown)));
    else for (const each of [value].flat()) inOrder.update(JSON.stringify(each));
  }
  return read.fault ? crypto.randomUUID() : `${kind} ${inAnyOrder} ${inOrder.digest("hex")}`;
}

async function digestsOf(call: RedisCall, keys: Buffer[]): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  for await (const group of readKeys(call, keys)) {
    for (const read of group) digests.set(pack(read.key), await digestOf(read));
  }
  return digests;
}

/** How each key compares with what stands under its new name on the other side. */
export async function compareKeys(from: RedisCall, to: RedisCall, moves: [Buffer, Buffer][]): Promise<Likeness[]> {
  const there = await digestsOf(
    to,
    moves.map(([, name]) => name),
  );
  const here = await digestsOf(
    from,
    moves.flatMap(([key, name]) => (there.has(pack(name)) ? [key] : [])),
  );
  return moves.map(([key, name]) => {
    const digest = there.get(pack(name));
    return digest === undefined ? "new" : digest === here.get(pack(key)) ? "same" : "different";
  });
}
