import { expect, test } from "bun:test";
import { cpSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { loadLocalModel } from "../../src/gateway/embedding/local.ts";
import { dot } from "../../src/gateway/embedding/vectors.ts";
import { tempFolder } from "../support/process.ts";
import { everything, filesystem, site } from "./fixtures.ts";

// An empty cache, so that the download itself is tested. The variables are those that reach the hub.
const network = Object.entries(process.env).filter(([name]) =>
  /^(HF_|SSL_CERT_|NODE_EXTRA_CA_CERTS$)|_PROXY$/i.test(name),
);
const place = site(
  { demo: everything, files: filesystem(tempFolder("files")) },
  { ...Object.fromEntries(network), EMBEDDING_MODEL: "" },
);
const folder = join(place.cache, "models", "Xenova--all-MiniLM-L6-v2");
const indexed = await place.run("index");

test("the indexer downloads the default model, and tools are found by words that they do not hold", async () => {
  expect(indexed.stdout).not.toMatch(/words only|FAILED/);
  const gateway = await place.serve();
  expect((await gateway.search("anything")).ranking).toBeUndefined();
  expect((await gateway.found("arithmetic addition"))[0]).toBe("demo/get-sum");
  expect(await gateway.found("make a folder", 2)).toContain("files/create_directory");
  await gateway.close();
});

test("a query in another script gets a hint, and no tools at random", async () => {
  const gateway = await place.serve();
  expect(await gateway.search("给网页截图")).toMatchObject({ tools: [], hint: expect.stringContaining("English") });
  expect((await gateway.search("Zwei Zahlen addieren")).hint).toContain("English");
  expect((await gateway.search("move a file")).hint).toBeUndefined();
  await gateway.close();
});

test("the end of a long query counts, and each of its steps gets a tool", async () => {
  const gateway = await place.serve();
  const talk = "My colleague reminded me about this again yesterday evening, when we were both on our way home. ";
  for (const before of [talk, talk.repeat(60), talk.replace(/[,.]/g, "").repeat(4)])
    expect(await gateway.found(`${before}Now make a folder`, 3)).toContain("files/create_directory");
  expect(await gateway.found("Add two numbers, then save the total in /tmp/out/total.md", 4)).toEqual(
    expect.arrayContaining(["demo/get-sum", "files/write_file"]),
  );
  await gateway.close();
});

test("the quantised model gives nearly the cosines that the model's makers publish", async () => {
  const embed = await loadLocalModel(folder);
  // The quick-start example of sentence-transformers.
  const texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."];
  const [weather, sunny, stadium] = await embed(texts, "passage");
  expect(dot(weather, sunny)).toBeCloseTo(0.666, 1);
  expect(dot(weather, stadium)).toBeCloseTo(0.1046, 1);
  expect(dot(sunny, stadium)).toBeCloseTo(0.1411, 1);
  const [long, again] = await embed(["many words ".repeat(500), texts[0]], "passage");
  expect(dot(long, long)).toBeCloseTo(1);
  expect(again).toEqual(weather);
});

test("a model is read from a folder, and a damaged one is named", async () => {
  const copy = tempFolder("model");
  cpSync(folder, copy, { recursive: true });
  expect((await place.run("index", "--embedding-model", copy)).stdout).toMatch(/files: (\d+) tools.*; \1 embedded/);
  truncateSync(join(copy, "onnx/model_quantized.onnx"), 1_000_000);
  expect((await place.run("index", "--embedding-model", copy)).stdout).toMatch(/words only.*no usable ONNX model/);
});
