import { expect, test } from "bun:test";
import { startRedis } from "../../support/redis.ts";
import { seeded } from "../../support/scale.ts";
import { undoGeneratedWrites } from "./suite/undo-property.ts";

test("generated writes, of every allowed command, are each undone to exactly the earlier data", async () => {
  const redis = await startRedis();
  expect(await undoGeneratedWrites(redis, seeded(9))).toBeGreaterThan(seeded(2_000));
  await redis.stop();
});
