import type { KeyType } from "../key-type.ts";

export const setType: KeyType = {
  name: "set",
  lengthCommand: "SCARD",
  contents: (key) => ["SMEMBERS", key],
};
