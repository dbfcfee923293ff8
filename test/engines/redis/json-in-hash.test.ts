import { expect, test } from "bun:test";
import { keepDoing, useRedis } from "../../support/world.ts";

const world = useRedis();
const PREFS = '{"theme": "dark", "id": 12345678901234567890, "api_token": "9f8e7d6c5b4a39281706f5e4"}';
const setTheme = (path = "/prefs/theme") => world.call("redis_set_json", { key: "u", path, value: '"light"' });

test("one member of a field's JSON changes beside a secret, while other fields change, and is undone", async () => {
  await world.client.hset("u", "prefs", PREFS);
  const stop = keepDoing(() => world.client.hincrby("u", "visits", 1));
  const { undo_id } = await setTheme();
  expect(await world.client.hget("u", "prefs")).toBe(PREFS.replace("dark", "light"));
  expect(await world.call("redis_undo", { undo_id })).toMatchObject({ restored: 1 });
  const visits = await stop();
  expect(await world.client.hgetall("u")).toEqual({ prefs: PREFS, visits: String(visits) });
});

test("the field keeps its own TTL, on a server that has those", async () => {
  await world.client.hset("u", "prefs", PREFS);
  await world.client.call("HEXPIRE", "u", 500, "FIELDS", 1, "prefs").catch(String);
  const expiry = () => world.client.call("HPEXPIRETIME", "u", "FIELDS", 1, "prefs").catch(String);
  const before = await expiry();
  const { undo_id } = await setTheme();
  expect([await world.client.hget("u", "prefs"), await expiry()]).toEqual([PREFS.replace("dark", "light"), before]);
  await world.call("redis_undo", { undo_id });
  expect([await world.client.hget("u", "prefs"), await expiry()]).toEqual([PREFS, before]);
});

test("a whole field, a missing one and one that is not JSON are left alone", async () => {
  await world.client.hset("u", "name", "Ada");
  for (const path of ["", "/name", "/none/a"]) expect((await setTheme(path)).hint).toContain("redis_set_hash");
  expect((await setTheme("/name/a")).code).toBe("invalid_arguments");
  expect(await world.client.hgetall("u")).toEqual({ name: "Ada" });
});
