import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generatedPages } from "../build/docs.ts";
import { ROOT } from "./support/product.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const imports = [...new Bun.Glob("src/**/*.ts").scanSync(ROOT)].flatMap((file) =>
  [...read(file).matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, name]) => ({
    file,
    target: name.startsWith(".") ? join(dirname(file), name) : name,
  })),
);
const layerOf = (path) => /^src\/(engines\/\w+|\w+)/.exec(path)?.[1];
const MAY_IMPORT = {
  gateway: ["mcp", "core", "config"],
  main: ["cli", "config"],
  mcp: ["core", "config"],
  core: ["config"],
  config: [],
};

test("imports run one way, and engines know nothing of one another", () => {
  const wrong = imports.filter(({ file, target }) => {
    const [from, to] = [layerOf(file), layerOf(target)];
    return to && to !== from && from !== "cli" && !(MAY_IMPORT[from] ?? ["core", "config"]).includes(to);
  });
  expect(wrong).toEqual([]);
});

test("the SDK and ioredis each stay in one folder, and no tool imports a driver", () => {
  const wrong = imports.filter(
    ({ file, target }) =>
      (target.startsWith("@modelcontextprotocol") && !file.startsWith("src/mcp/")) ||
      (target === "ioredis" && !file.startsWith("src/engines/redis/driver/")) ||
      (file.includes("/tools/") && target.includes("/driver/")),
  );
  expect(wrong).toEqual([]);
});

test("the generated pages are current: `bun run docs` writes them", async () => {
  for (const [path, text] of Object.entries(await generatedPages())) expect(read(path)).toBe(text);
});

test("every link between the docs leads to a file", async () => {
  for (const page of new Bun.Glob("{*,docs/*}.md").scanSync(ROOT)) {
    for (const [, link] of read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)) {
      expect([page, link, await Bun.file(join(ROOT, dirname(page), link)).exists()]).toEqual([page, link, true]);
    }
  }
});
