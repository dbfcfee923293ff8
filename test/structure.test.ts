import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generatedPages } from "../build/docs.ts";
import { ROOT } from "./support/product.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");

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
