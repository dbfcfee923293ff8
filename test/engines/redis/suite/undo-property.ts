import { expect } from "bun:test";
import * as fc from "fast-check";
import { connect } from "../../../support/product.ts";
import { plainClient } from "../../../support/redis.ts";
import { linesOf, loadKeys, OTHER_DB, writeTemplates } from "../guard/examples.ts";

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();

/** Each type's content, read in another way than the product reads it. */
const CONTENT = {
  string: (client, key) => client.getBuffer(key),
  list: (client, key) => client.lrangeBuffer(key, 0, -1),
  set: async (client, key) => sorted(await client.smembersBuffer(key)),
  zset: (client, key) => client.zrangeBuffer(key, 0, -1, "WITHSCORES"),
  array: (client, key) => Promise.all([client.callBuffer("ARSCAN", key, 0, 1_000), client.call("ARNEXT", key)]),
  async hash(client, key) {
    const expiryOf = (field) => client.call("HPEXPIRETIME", key, "FIELDS", 1, field).catch(() => "none");
    const fields = (await client.hkeys(key)).map(async (field) => [
      field,
      await client.hgetBuffer(key, field),
      await expiryOf(field),
    ]);
    return sorted(await Promise.all(fields));
  },
  // When a consumer was last seen is not data.
  stream: async (client, key) =>
    JSON.stringify(await client.xinfo("STREAM", key, "FULL")).replace(
      /"(seen-time|active-time|radix-tree-\w+)",-?\d+/g,
      "",
    ),
  async vectorset(client, key) {
    const names = (await client.call("VRANDMEMBER", key, 100)).sort();
    return Promise.all(
      names.map(async (name) => [name, await client.call("VEMB", key, name), await client.call("VGETATTR", key, name)]),
    );
  },
};

async function pictureOf(clients) {
  const picture = {};
  for (const [db, client] of clients.entries()) {
    const keys = (await client.keys("*")).map(async (key) => {
      const [type, left] = await Promise.all([client.type(key), client.pttl(key)]);
      const expiresAt = left < 0 ? 0 : await client.pexpiretime(key).catch(() => Date.now() + left);
      picture[`${db} ${key}`] = { type, expiresAt, content: await CONTENT[type](client, key) };
    });
    await Promise.all(keys);
  }
  return picture;
}

/** Servers before 7 tell only the time left, which the test's own clock blurs. */
function expectSame(after, before, toleranceMs) {
  for (const [id, key] of Object.entries(after)) {
    if (Math.abs(key.expiresAt - before[id]?.expiresAt) <= toleranceMs) key.expiresAt = before[id].expiresAt;
  }
  expect(after).toEqual(before);
}

/** Runs chains of generated writes, each template in turn, and undoes each chain. Gives how many were undone. */
export async function undoGeneratedWrites(redis, rounds, flags = []) {
  const clients = [redis.client, plainClient({ port: redis.port, db: OTHER_DB })];
  const { call, close } = await connect([...redis.flags, ...flags, "--key-prefix", "app:"]);
  const toleranceMs = await redis.client.pexpiretime("none").then(
    () => 0,
    () => 2_000,
  );
  const templates = await writeTemplates(redis.client);
  const anyLine = fc.oneof(...templates.map(linesOf));
  let undone = 0;

  async function runChain(lines) {
    await loadKeys(redis.client);
    const done = [];
    let before = await pictureOf(clients);
    for (const [index, command] of lines.entries()) {
      const result = await call("redis_execute", { command });
      const after = await pictureOf(clients);
      if (result.undo_id) done.push({ before, undo_id: result.undo_id });
      else expectSame(after, before, toleranceMs);
      // Only an earlier write of the chain can make a line wrong.
      if (index === 0) expect(result).toMatchObject({ ok: true });
      before = after;
    }
    for (const { before, undo_id } of done.toReversed()) {
      expect(await call("redis_undo", { undo_id })).toMatchObject({ ok: true });
      expectSame(await pictureOf(clients), before, toleranceMs);
      undone++;
    }
  }

  for (const [seed, template] of templates.entries()) {
    const chain = fc.tuple(linesOf(template), fc.oneof(linesOf(template), anyLine), anyLine);
    await fc.assert(fc.asyncProperty(chain, runChain), { seed, numRuns: rounds, endOnFailure: true });
  }
  clients[1].disconnect();
  await close();
  return undone;
}
