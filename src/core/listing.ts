import { toJsonSchema } from "@valibot/to-json-schema";
import { EFFECTS } from "./effect.ts";
import type { Reply, Tool } from "./tool.ts";

type ToolListing = {
  name: string;
  description: string;
  inputSchema: Reply & { type: "object" };
  annotations: { readOnlyHint: boolean; destructiveHint?: boolean; openWorldHint: boolean };
  _meta?: Reply;
};

/** Drops what some model APIs reject, and what only costs bytes. */
function flatten(key: string, value: unknown): unknown {
  if (key === "$schema" || key === "additionalProperties") return undefined;
  if (key === "required" && Array.isArray(value) && value.length === 0) return undefined;
  return Math.abs(value as number) === Number.MAX_SAFE_INTEGER ? undefined : value;
}

/** A tool that is safe for a client to allow for good. */
export function isSafeToAllow(tool: Tool): boolean {
  return EFFECTS[tool.effect].isSafeToAllow;
}

export function listTool(tool: Tool): ToolListing {
  const schema = toJsonSchema(tool.input, { typeMode: "input", errorMode: "ignore" });
  const { isSafeToAllow: readOnlyHint, destroys, isRelayed } = EFFECTS[tool.effect];
  return {
    name: tool.name,
    description: tool.description,
    inputSchema: JSON.parse(JSON.stringify(schema, flatten)),
    annotations: {
      readOnlyHint,
      destructiveHint: readOnlyHint ? undefined : destroys,
      openWorldHint: isRelayed,
    },
    _meta: tool.effect === "approve" ? { "anthropic/requiresUserInteraction": true } : undefined,
  };
}
