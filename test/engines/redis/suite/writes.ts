import { expect, test } from "bun:test";
import { confirmed, range } from "../../../support/paging.ts";
import { testUnlessLacking } from "./lacking.ts";

/** What every server must give for writes. Where it lacks undo, they are confirmed instead. */
export function writeTests(world, lacks) {
  const call = (...args) => world.call(...args);
  const write = async (tool, args) => {
    const result = await (lacks.includes("undo") || (lacks.includes("stream dumps") && args.max_len)
      ? confirmed(call, tool, args)
      : call(tool, args));
    expect(result).toMatchObject({ ok: true });
    return result;
  };
  const existing = async (keys) =>
    (await Promise.all(keys.map((key) => world.client.exists(key)))).filter(Boolean).length;

  test("typed writes merge or replace, and keep the TTL unless one is given", async () => {
    const { client } = world;
    const cases = [
      ["redis_set_string", { value: "a" }, { value: "b" }, "b", "a"],
      [
        "redis_set_hash",
        { fields: { a: "1" } },
        { fields: [{ field: "b", value: "" }] },
        { a: "1", b: "" },
        { a: "1" },
      ],
      ["redis_set_list", { values: ["a", ""] }, { values: ["b"], push_mode: "LPUSH" }, ["b", "a", ""], ["a", ""]],
      [
        "redis_set_zset",
        { members: [{ member: "a", score: 0.1 }] },
        { members: [{ member: "b", score: "-inf" }] },
        [
          { member: "b", score: "-inf" },
          { member: "a", score: 0.1 },
        ],
        [{ member: "a", score: 0.1 }],
      ],
    ];
    for (const [tool, first, second, merged, replaced] of cases) {
      const key = `app:${tool}`;
      await write(tool, { key, ...first, ttl_seconds: 900 });
      await write(tool, { key, ...second });
      expect((await call("redis_get_value", { key })).value).toEqual(merged);
      await write(tool, { key, ...first, ...(tool !== "redis_set_string" && { replace: true }) });
      expect((await call("redis_get_value", { key })).value).toEqual(replaced);
      expect(await client.ttl(key)).toBeWithin(880, 901);
    }
    expect((await call("redis_set_string", { key: "app:redis_set_hash", value: "x", ttl_seconds: 5 })).code).toBe(
      "conflict",
    );
    expect(await client.ttl("app:redis_set_hash")).toBeGreaterThan(800);
  });

  if (!lacks.includes("streams")) {
    test("a stream entry gets its ID, and max_len trims", async () => {
      await write("redis_add_to_stream", { key: "app:events", fields: { n: "1" } });
      const { id } = await write("redis_add_to_stream", { key: "app:events", fields: { n: "2" }, max_len: 1 });
      expect(await world.client.xrange("app:events", "-", "+")).toEqual([[id, ["n", "2"]]]);
    });
  }

  test("one member of a JSON string changes, and every other byte and the TTL stay", async () => {
    await world.client.set("app:json", '{ "price": 1.10,\n "name": "a" }', "EX", 900);
    await write("redis_set_json", { key: "app:json", path: "/name", value: '"b"' });
    expect(await world.client.get("app:json")).toBe('{ "price": 1.10,\n "name": "b" }');
    expect(await world.client.ttl("app:json")).toBeWithin(880, 901);
  });

  testUnlessLacking(world, lacks, "rename", "rename never overwrites, and delete says whether it deleted", async () => {
    await Promise.all(["app:{r}a", "app:{r}b"].map((key) => world.client.set(key, key)));
    expect(await call("redis_rename_key", { key: "app:{r}a", new_key: "app:{r}b" })).toMatchObject({
      code: "conflict",
      conflict: true,
    });
    await write("redis_rename_key", { key: "app:{r}a", new_key: "app:{r}c" });
    expect(await world.client.get("app:{r}c")).toBe("app:{r}a");
    expect((await write("redis_delete_key", { key: "app:{r}c" })).deleted).toBe(true);
    expect((await write("redis_delete_key", { key: "app:{r}c" })).deleted).toBe(false);
  });

  testUnlessLacking(
    world,
    lacks,
    "scan",
    "pattern writes keep to the limit, and their cursor leaves no key behind",
    async () => {
      const keys = range(300, (index) => `app:sweep:${index}`);
      await Promise.all([...keys, "app:sweeper"].map((key) => world.client.set(key, "v")));
      await world.client.expire(keys[0], 5_000);
      async function sweep(tool, field, args) {
        let total = 0;
        for (let page = { next_cursor: "0" }; !page.finished; total += page[field]) {
          page = await write(tool, { pattern: "app:sweep:*", ...args, cursor: page.next_cursor });
          expect(page[field]).toBeLessThanOrEqual(100);
        }
        return total;
      }
      expect(await sweep("redis_expire_by_pattern", "changed", { ttl_seconds: 900 })).toBe(299);
      expect(await world.client.ttl(keys[0])).toBeGreaterThan(4_000);
      expect(await sweep("redis_expire_by_pattern", "changed", { ttl_seconds: 800, overwrite_ttl: true })).toBe(300);
      expect(await sweep("redis_delete_by_pattern", "deleted", { limit: 5_000 })).toBe(300);
      expect(await existing([...keys, "app:sweeper"])).toBe(1);
    },
  );

  test("a confirmed write runs only on the value that its preview showed", async () => {
    await world.client.set("app:seen", "first");
    const args = { key: "app:seen", value: "mine" };
    const offer = () => call("preview_write", { tool: "redis_set_string", arguments: args });
    const { preview, confirmation_token } = await offer();
    expect(preview.changes).toMatchObject([{ key: "app:seen", before: { value: "first" }, after: { value: "mine" } }]);
    await world.client.set("app:seen", "theirs");
    expect((await call("redis_set_string", { ...args, confirmation_token })).code).toBe("conflict");
    expect(await world.client.get("app:seen")).toBe("theirs");
    expect(
      (await call("redis_set_string", { ...args, confirmation_token: (await offer()).confirmation_token })).ok,
    ).toBe(true);
    expect(await world.client.get("app:seen")).toBe("mine");
  });

  if (lacks.includes("undo")) {
    test("without undo, a write that could lose data asks first, and one that only adds says so", async () => {
      await world.client.set("app:kept", "1");
      expect((await call("redis_delete_key", { key: "app:kept" })).code).toBe("confirmation_required");
      expect(await call("redis_execute", { command: "INCR app:kept" })).toMatchObject({
        reply: 2,
        no_undo: expect.any(String),
      });
    });
    return;
  }

  test("undo takes writes back newest first, and not over another client's change", async () => {
    const { client } = world;
    await client.hmset("app:undone", { a: "1", b: "2" });
    await client.expire("app:undone", 900);
    const writes = [
      await write("redis_execute", { command: "HDEL app:undone a" }),
      await write("redis_delete_key", { key: "app:undone" }),
      await write("redis_set_list", { key: "app:undone", values: ["x"] }),
    ];
    expect((await call("redis_undo", { undo_id: writes[0].undo_id })).code).toBe("conflict");
    for (const { undo_id } of writes.toReversed()) await write("redis_undo", { undo_id });
    expect(await client.hgetall("app:undone")).toEqual({ a: "1", b: "2" });
    expect(await client.ttl("app:undone")).toBeWithin(880, 901);

    const { undo_id } = await write("redis_set_hash", { key: "app:undone", fields: { a: "mine" } });
    await client.hmset("app:undone", { a: "theirs", b: "theirs" });
    expect((await call("redis_undo", { undo_id })).code).toBe("conflict");
    expect(await client.hgetall("app:undone")).toEqual({ a: "theirs", b: "theirs" });
    await client.hset("app:undone", "a", "mine");
    await write("redis_undo", { undo_id });
    expect(await client.hgetall("app:undone")).toEqual({ a: "1", b: "theirs" });
  });

  test("a pattern delete is undone for all of its keys or none", async () => {
    const keys = range(60, (index) => `app:bulk:${index}`);
    await Promise.all(keys.map((key) => world.client.set(key, key)));
    const { undo_id, deleted } = await write("redis_delete_by_pattern", { pattern: "app:bulk:*" });
    expect(deleted).toBe(60);
    await world.client.set(keys[41], "theirs");
    expect((await call("redis_undo", { undo_id })).code).toBe("conflict");
    expect(await existing(keys)).toBe(1);
    await world.client.del(keys[41]);
    await write("redis_undo", { undo_id });
    expect(await Promise.all(keys.map((key) => world.client.get(key)))).toEqual(keys);
  });
}
