import type { KeyType } from "../key-type.ts";

export const listType: KeyType = {
  name: "list",
  lengthCommand: "LLEN",
  contents: (key) => ["LRANGE", key, "0", "-1"],
};
