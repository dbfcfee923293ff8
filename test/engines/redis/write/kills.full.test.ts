import { expect, test } from "bun:test";
import * as faults from "../../../support/faults.ts";
import { confirmed, range } from "../../../support/paging.ts";
import { tempFolder, until } from "../../../support/process.ts";
import { connect } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { seeded } from "../../../support/scale.ts";
import { useRedis } from "../../../support/world.ts";
import { contentsOf, lineOf, loadTokens, WRITES } from "./support.ts";

const world = useRedis();

test("killed at any point of a write or an undo, a new process finds the data unchanged or restores it", async () => {
  const { client } = world;
  const proxy = await startProxy(world.redis.port);
  const flags = [...proxy.flags, "--state-dir", tempFolder("state"), "--max-delete-keys", "2000"];
  const random = faults.seeded(300);
  const found = new Set();
  let product = await connect(flags);

  /** Runs `work`, and kills the product at a moment of its traffic: around the `nth` chunk, or just after it. */
  async function killDuring(work, nth) {
    const { pid } = product;
    const [isPassedOn, microseconds] = [random() < 0.7, random() < 0.5 ? 0 : random() * 3_000];
    let [chunks, isKilled] = [0, false];
    function kill() {
      if (!isKilled) process.kill(pid, "SIGKILL");
      isKilled = true;
    }
    function relay(chunk, to) {
      if (isKilled) return;
      if (chunks++ !== nth) return to.write(chunk);
      if (isPassedOn) to.write(chunk);
      Bun.sleepSync(microseconds / 1000);
      kill();
    }
    proxy.onRequest = (chunk, { upstream }) => relay(chunk, upstream);
    proxy.onReply = (chunk, link) => relay(chunk, link.client);
    await work().catch(() => {});
    kill();
    await product.close();
    await until(() => proxy.open() === 0);
    Object.assign(proxy, { onRequest: undefined, onReply: undefined });
    product = await connect(flags);
  }

  for (const round of range(seeded(300))) {
    await loadTokens(client);
    const isPattern = round % 10 === 9;
    if (isPattern) await client.mset(range(1_200, (index) => [`k:${index}`, index]).flat());
    const before = await contentsOf(client);
    const command = lineOf(WRITES[Math.floor(random() * WRITES.length)], random);
    const write = () =>
      isPattern
        ? product.call("redis_delete_by_pattern", { pattern: "k:*" })
        : product.call("redis_execute", { command });
    // The connections and the database are open, so that the kill falls into the write itself.
    await product.call(
      "redis_undo",
      await product.call("redis_execute", { command: "SET warm 1" }).then(({ undo_id }) => ({ undo_id })),
    );
    const nth = Math.floor(random() * (isPattern ? 24 : 6));
    if (round % 3 === 2) {
      const { undo_id } = await write();
      await killDuring(() => product.call("redis_undo", { undo_id }), nth);
    } else await killDuring(write, nth);

    const { records } = await product.call("redis_undo");
    found.add(records.length === 0 ? "none" : records[0].pending ? "pending" : "settled");
    for (const { undo_id } of records) {
      expect(await confirmed(product.call, "redis_undo", { undo_id }), `${round} ${command}`).toMatchObject({
        ok: true,
      });
    }
    expect(await contentsOf(client), `${round} ${command}`).toEqual(before);
    expect((await product.call("redis_undo")).records, `${round} ${command}`).toEqual([]);
  }
  await product.close();
  expect([...found].sort()).toEqual(["none", "pending", "settled"]);
}, 600_000);
