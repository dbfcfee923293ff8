import type { KeyType } from "../key-type.ts";

export const streamType: KeyType = {
  name: "stream",
  lengthCommand: "XLEN",
  contents: (key) => ["XRANGE", key, "-", "+"],
};
