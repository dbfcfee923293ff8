import * as v from "valibot";
import { refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { isJsonObject, isJsonText } from "../../../core/values/exact-json.ts";

// The server stores most of these unchecked, and the task then fails on every document.

const MAX_INT32 = 2 ** 31 - 1;
const TEXT = "must be text that is not empty";
const filledText = v.pipe(v.string(TEXT), v.regex(/\S/, TEXT));
const OBJECT_TEXT = "must be a JSON object written as a string";
const objectText = v.nullable(
  v.pipe(
    v.string(OBJECT_TEXT),
    v.check((text) => text === "" || (text.trimStart().startsWith("{") && isJsonText(text)), OBJECT_TEXT),
  ),
);

function count(least: number): v.GenericSchema<number> {
  const message = `must be a whole number from ${least} to ${MAX_INT32}`;
  return v.pipe(v.number(message), v.integer(message), v.minValue(least, message), v.maxValue(MAX_INT32, message));
}

function oneOf(names: string[]): v.GenericSchema<string> {
  return v.picklist(names, `must be one of ${names.join(", ")}`);
}

function members<Entries extends v.ObjectEntries>(entries: Entries): v.StrictObjectSchema<Entries, string> {
  return v.strictObject(entries, `is missing or not known: the object takes ${Object.keys(entries).join(", ")}`);
}

function scriptCalling(name: string): v.GenericSchema<string> {
  return v.pipe(v.string(TEXT), v.includes(name, `must call ${name}`));
}

const chunking = v.pipe(
  members({
    ChunkingMethod: oneOf([
      "PlainTextSplit",
      "PlainTextSplitLines",
      "PlainTextSplitParagraphs",
      "MarkDownSplitLines",
      "MarkDownSplitParagraphs",
      "HtmlStrip",
    ]),
    MaxTokensPerChunk: count(1),
    OverlapTokens: v.optional(count(0), 0),
    ContextPrefix: v.nullish(v.string("must be text")),
  }),
  v.check((given) => given.OverlapTokens <= given.MaxTokensPerChunk, "must not overlap by more than a chunk"),
);

const SCHEMAS: Record<string, v.GenericSchema> = {
  Prompt: filledText,
  SampleObject: objectText,
  JsonSchema: objectText,
  GenAiTransformation: members({ Script: scriptCalling("ai.genContext") }),
  UpdateScript: filledText,
  MaxConcurrency: count(1),
  EmbeddingsPathConfigurations: v.nullable(
    v.array(members({ Path: filledText, ChunkingOptions: chunking }), "must be a list"),
  ),
  EmbeddingsTransformation: v.nullable(
    members({ Script: scriptCalling("embeddings.generate"), ChunkingOptions: v.nullish(chunking) }),
  ),
  ChunkingOptionsForQuerying: chunking,
  Quantization: oneOf(["Single", "Int8", "Binary"]),
};

/** A task needs one member of each pair. */
const PAIRS = [
  ["SampleObject", "JsonSchema"],
  ["EmbeddingsPathConfigurations", "EmbeddingsTransformation"],
];

function isFilled(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

/** Checks the members of `updated` that differ from the stored ones. */
export function checkChangedValues(stored: Reply, updated: Reply): void {
  const hint = "Correct it and call again. read_ai_task shows the present values.";
  for (const [name, schema] of Object.entries(SCHEMAS)) {
    const old = stored[name];
    if (JSON.stringify(updated[name]) === JSON.stringify(old)) continue;
    for (const issue of v.safeParse(schema, updated[name]).issues ?? []) {
      const path = v.getDotPath(issue);
      // A newer server may store members that this list does not have.
      if (issue.expected === "never" && path && isJsonObject(old) && Object.hasOwn(old, path)) continue;
      throw refused(`${path ? `${name}.${path}` : name} ${issue.message}.`, hint);
    }
  }
  for (const pair of PAIRS) {
    const [had, has] = [stored, updated].map((each) => pair.some((name) => isFilled(each[name])));
    if (had && !has) throw refused(`The task needs ${pair.join(" or ")}.`, hint);
  }
}
