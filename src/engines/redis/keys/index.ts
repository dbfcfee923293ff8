import { arrayType } from "./array/index.ts";
import { hashType } from "./hash/index.ts";
import { jsonType } from "./json/index.ts";
import type { KeyType } from "./key-type.ts";
import { listType } from "./list/index.ts";
import { setType } from "./set/index.ts";
import { streamType } from "./stream/index.ts";
import { stringType } from "./string/index.ts";
import { vectorsetType } from "./vectorset/index.ts";
import { zsetType } from "./zset/index.ts";

export { JSON_TYPE, lengthCommand } from "../guard/commands/key-types.ts";

const ROWS = [stringType, hashType, listType, setType, zsetType, streamType, jsonType, vectorsetType, arrayType];
const BY_NAME = new Map(ROWS.map((row) => [row.name, row]));

/** The row for an answer of TYPE. Undefined for `none`, and for a module's type that has no row. */
export function keyTypeOf(type: string): KeyType | undefined {
  return BY_NAME.get(type);
}
