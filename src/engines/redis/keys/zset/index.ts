import type { KeyType } from "../key-type.ts";

export const zsetType: KeyType = {
  name: "zset",
  lengthCommand: "ZCARD",
  contents: (key) => ["ZRANGE", key, "0", "-1"],
};
