import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

export const readLines = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Each set is a folder with tools.jsonl and queries.jsonl. */
export const readSets = (folder) =>
  readdirSync(folder)
    .filter((name) => existsSync(join(folder, name, "queries.jsonl")))
    .map((name) => ({
      name,
      tools: readLines(join(folder, name, "tools.jsonl")),
      queries: readLines(join(folder, name, "queries.jsonl")),
    }));
