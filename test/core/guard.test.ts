import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/product.ts";

test("an operation that has not passed the guard and the lock does not compile", () => {
  const folder = join(import.meta.dir, "unguarded");
  const lines = readFileSync(join(folder, "attempts.ts"), "utf8").split("\n");
  const { stdout } = Bun.spawnSync([process.execPath, join(ROOT, "node_modules/.bin/tsc"), "-p", folder]);
  expect([...String(stdout).matchAll(/attempts\.ts\((\d+),/g)].map(([, line]) => Number(line))).toEqual(
    lines.flatMap((line, at) => (line.endsWith("// refused") ? at + 1 : [])),
  );
});

test("the core names no engine, and none of their tools or settings", () => {
  const naming = [...new Bun.Glob("src/core/**/*.ts").scanSync(ROOT)].filter((file) =>
    /redis[_.]\w|"redis"|postgres[_."]|ravendb|key_base64/.test(readFileSync(join(ROOT, file), "utf8")),
  );
  expect(naming).toEqual([]);
});
