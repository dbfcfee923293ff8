import type { KeyType } from "../key-type.ts";

export const hashType: KeyType = {
  name: "hash",
  lengthCommand: "HLEN",
  contents: (key) => ["HGETALL", key],
};
