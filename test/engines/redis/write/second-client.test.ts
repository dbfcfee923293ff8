import { expect, test } from "bun:test";
import * as faults from "../../../support/faults.ts";
import { range } from "../../../support/paging.ts";
import { connect } from "../../../support/product.ts";
import { seeded } from "../../../support/scale.ts";
import { useRedis } from "../../../support/world.ts";
import { contentsOf, lineOf, loadTokens, meddlingProxy, WRITES, withoutScripts } from "./support.ts";

const world = useRedis();
const tokensIn = (anything) => JSON.stringify(anything ?? null).match(/[a-z]+_t\d+/g) ?? [];

/** What the other client does to each key. Each gives what it took away itself, and fails on a key of another type. */
const THEIRS = {
  s: [(client, key, token) => client.getset(key, token), (client, key, token) => client.append(key, `,${token}`)],
  h: [
    (client, key, token) => client.hset(key, token.replace("_", ""), token),
    async (client, key, token) =>
      (await client.multi().hget(key, "f1").hset(key, "f1", token).exec()).map(([error, reply]) => {
        if (error) throw error;
        return reply;
      }),
  ],
  l: [(client, key, token) => client.rpush(key, token), (client, key, token) => client.lpush(key, token)],
  m: [(client, key, token) => client.sadd(key, token)],
  z: [(client, key, token) => client.zadd(key, 3, token)],
  x: [(client, key, token) => client.xadd(key, "*", "f", token)],
};
const CONSUMERS = { l: ["lpop", "rpop"], m: ["spop"], z: ["zpopmin"] };

test.each([
  ["with scripts", 2_000],
  ["where EVAL is denied", 500],
])("%s, generated writes and undos beside a second client lose nothing of either", async (mode, count) => {
  const { client } = world;
  const proxy = await meddlingProxy(world.redis.port);
  const { call, close } = await connect([
    ...proxy.flags,
    ...(mode === "with scripts" ? [] : await withoutScripts(client)),
  ]);
  const random = faults.seeded(count);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const ways = new Set();

  for (const round of range(seeded(count))) {
    await loadTokens(client);
    const command = lineOf(WRITES[round % WRITES.length], random);
    const expected = new Set(tokensIn(await contentsOf(client)));
    const keys = command.split(" ").filter((word) => /^[shlmzx]2?$/.test(word));
    const rate = pick([0.1, 0.3, 0.6, 1]);
    let written = 0;
    async function meddle() {
      if (keys.length === 0 || random() > rate) return;
      const key = pick(keys);
      const token = `theirs_t${written++}`;
      const consume = random() < 0.25 && CONSUMERS[key[0]];
      const reply = await (consume ? client[pick(consume)](key) : pick(THEIRS[key[0]])(client, key, token)).catch(
        (error) => error,
      );
      if (reply instanceof Error) return;
      if (!consume) expected.add(token);
      for (const taken of tokensIn(reply)) expected.delete(taken);
    }

    const steps = await proxy.during(meddle, async () => {
      const results = [await call("redis_execute", { command })];
      const { undo_id } = results[0];
      for (const more of undo_id ? [{}, { skip_changed: true }, { suffix: ":saved" }] : []) {
        results.push(await call("redis_undo", { undo_id, ...more }));
        if (!results.at(-1).ok || results.at(-1).skipped) continue;
        ways.add(Object.keys(more)[0] ?? "undo");
        break;
      }
      return results;
    });
    const contents = await contentsOf(client);
    const present = tokensIn(contents);
    const story = JSON.stringify({ command, steps, contents });
    expect(
      [...expected].filter((token) => !present.includes(token)),
      story,
    ).toEqual([]);
    // After a plain undo, nothing of ours is left and nothing stands twice.
    if (steps.length === 2) expect(present.sort(), story).toEqual([...expected].sort());
  }
  await close();
  expect([...ways]).toEqual(expect.arrayContaining(["undo", "suffix"]));
});
