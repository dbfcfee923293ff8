import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { connect } from "../../../support/product.ts";
import { jobTests } from "./jobs.ts";
import { readTests } from "./reads.ts";
import { writeTests } from "./writes.ts";

/**
 * The tests that every server and topology must pass. `start` gives `{ flags, client, stop, topology? }`, and `lacks`
 * names what that server cannot do: info, memory, scan, streams, stream dumps, rename or undo.
 */
export function toolSuite(name, start, lacks = []) {
  describe(name, () => {
    const world = { topology: "standalone", db: 0 };
    beforeAll(async () => {
      Object.assign(world, await start());
      Object.assign(world, { product: await connect(world.flags, { env: world.env }) });
      world.call = world.product.call;
    });
    afterAll(async () => {
      await world.product?.close();
      await world.stop?.();
    });
    readTests(world, lacks);
    writeTests(world, lacks);
    jobTests(world, lacks);

    test("the on-call tools answer", async () => {
      await world.client.rpush("app:jobs", "a", "b");
      const analysis = await world.call("redis_analyze_keyspace", { pattern: "app:scan:*" });
      if (lacks.includes("scan")) expect(analysis.error).toContain("lacks the command SCAN");
      else expect(analysis.patterns.reduce((sum, { keys }) => sum + keys, 0)).toBe(301);
      expect(await world.call("redis_diagnose")).toMatchObject({ ok: true, findings: expect.any(Array) });
      expect(await world.call("redis_inspect_queue", { key: "app:jobs" })).toMatchObject({
        ok: true,
        findings: expect.any(Array),
      });
    });
  });
}
