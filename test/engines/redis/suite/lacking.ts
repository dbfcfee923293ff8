import { expect, test } from "bun:test";
import { confirmed } from "../../../support/paging.ts";

const CALLS = {
  scan: [
    ["redis_scan_keys", {}],
    ["redis_find", { pattern: "app:*" }],
    ["redis_bulk", { action: "delete", pattern: "app:*" }],
    ["redis_delete_by_pattern", { pattern: "app:*" }],
  ],
  rename: [["redis_rename_key", { key: "app:{l}a", new_key: "app:{l}b" }]],
};

/** Where the server lacks what the test needs, the tools must say so and change nothing. */
export function testUnlessLacking(world, lacks, needed, name, run) {
  if (!lacks.includes(needed)) return test(name, run);
  test(`it says what it lacks, in place of: ${name}`, async () => {
    await world.client.set("app:{l}a", "kept");
    for (const [tool, args] of CALLS[needed]) {
      const { code, error } = await confirmed(world.call, tool, args);
      expect([tool, code, error]).toEqual([tool, "server_error", expect.stringContaining("lacks the command")]);
    }
    expect(await world.client.get("app:{l}a")).toBe("kept");
  });
}
