import { asFailure } from "../../core/failure.ts";
import { digest } from "../cache.ts";
import { bytesOf } from "../embedding/vectors.ts";
import { type CatalogueStore, decodeRecord, encodeRecord, type ServerRecord } from "./record.ts";

/** Commands sent at once, so that other clients of Redis get their turn. */
const BATCH = 50;
const NEAREST_COUNT = 300;

type Command = (string | Buffer)[];
export type RedisClient = { send(commands: Command[]): Promise<unknown[]>; close(): void };

const textsOf = (reply: unknown): string[] => (Array.isArray(reply) ? reply.map((item) => String(item ?? "")) : []);

/**
 * Two hashes by server name, `records` and `stamps`, and on Redis 8 a vector set for each model. The records hold the
 * vectors too, so nothing is lost on a server that has no vector sets.
 */
export function createRedisStore(redis: RedisClient, prefix: string, mayWrite: boolean): CatalogueStore {
  const [records, stamps] = [`${prefix}records`, `${prefix}stamps`];
  const setOf = (model: string | undefined): string => `${prefix}vectors:${model}`;
  const elementOf = (server: string, key: string): string => `${key}:${digest(server)}`;
  let hasVectorSets = true;

  async function send(commands: Command[]): Promise<unknown[]> {
    const replies: unknown[] = [];
    for (let at = 0; at < commands.length; at += BATCH) {
      replies.push(...(await redis.send(commands.slice(at, at + BATCH))));
      const error = replies.slice(at).find((reply) => reply instanceof Error);
      if (error) throw error;
    }
    return replies;
  }

  async function sendToVectorSet(commands: Command[]): Promise<unknown[]> {
    try {
      return hasVectorSets ? await send(commands) : [];
    } catch (error) {
      if (!/unknown command|NOPERM/i.test(asFailure(error).message)) throw error;
      hasVectorSets = false;
      return [];
    }
  }

  async function load(server: string): Promise<ServerRecord | undefined> {
    const [bytes] = await send([["HGET", records, server]]);
    return Buffer.isBuffer(bytes) ? decodeRecord(bytes) : undefined;
  }

  async function removeVectors(server: string, next?: ServerRecord): Promise<void> {
    const last = await load(server);
    const gone = [...(last?.vectors.keys() ?? [])].filter(
      (key) => last?.model !== next?.model || !next?.vectors.has(key),
    );
    await sendToVectorSet(gone.map((key) => ["VREM", setOf(last?.model), elementOf(server, key)]));
  }

  return {
    async stamps(servers) {
      const [found] = servers.length > 0 ? await send([["HMGET", stamps, ...servers]]) : [[]];
      return textsOf(found).map((stamp) => stamp || undefined);
    },
    load,
    async save(server, record) {
      if (!mayWrite) return;
      await removeVectors(server, record);
      const set = setOf(record.model);
      const vectors = [...record.vectors];
      const held = await sendToVectorSet(vectors.map(([key]) => ["VISMEMBER", set, elementOf(server, key)]));
      const added = vectors.filter((_, at) => held[at] !== "1");
      await sendToVectorSet(
        added.map(([key, vector]) => ["VADD", set, "FP32", bytesOf(vector), elementOf(server, key)]),
      );
      const bytes = encodeRecord(record);
      await send([["HSET", records, server, bytes]]);
      await send([["HSET", stamps, server, Bun.hash(bytes).toString(36)]]);
    },
    async keepOnly(servers) {
      const [known] = mayWrite ? await send([["HKEYS", records]]) : [[]];
      for (const server of textsOf(known).filter((each) => !servers.includes(each))) {
        await removeVectors(server);
        await send([stamps, records].map((hash) => ["HDEL", hash, server]));
      }
    },
    async nearest(model, query) {
      const [found] = await sendToVectorSet([
        ["VSIM", setOf(model), "FP32", bytesOf(query), "COUNT", String(NEAREST_COUNT)],
      ]);
      return found ? new Set(textsOf(found).map((element) => element.replace(/:.*/, ""))) : undefined;
    },
    close: redis.close,
  };
}
