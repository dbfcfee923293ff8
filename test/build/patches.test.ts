import { expect, test } from "bun:test";
import * as original from "@modelcontextprotocol/sdk/types.js";
import { ROOT } from "../../build/compile.ts";
import { PATCHES, patching } from "../../build/patches.ts";
import { tempFolder } from "../support/process.ts";

const TYPES = Bun.resolveSync("@modelcontextprotocol/sdk/types.js", ROOT);
const onUse = PATCHES.find(({ name }) => name === "schemas-on-use");
const bundle = async (...patches) =>
  Bun.build({ entrypoints: [TYPES], target: "bun", outdir: tempFolder("bundle"), plugins: [patching(patches)] });

test("the build fails when a patch matches no file, or no line", async () => {
  await expect(bundle(onUse, { ...onUse, name: "lost", file: /no-such-file/ })).rejects.toThrow("lost matches no file");
  await expect(bundle({ ...onUse, change: (source) => source })).rejects.toThrow();
});

test("schemas that are built on use are the SDK's own", async () => {
  const patched = await import((await bundle(onUse)).outputs[0].path);
  expect(Object.keys(patched).sort()).toEqual(Object.keys(original).sort());
  const shapeOf = (schema) => schema.toJSONSchema({ unrepresentable: "any", io: "input" });
  const schemas = Object.entries(original).filter(([name]) => name.endsWith("Schema"));
  for (const [name, schema] of schemas) expect([name, shapeOf(patched[name])]).toEqual([name, shapeOf(schema)]);
  expect(schemas.length).toBeGreaterThan(100);
});
