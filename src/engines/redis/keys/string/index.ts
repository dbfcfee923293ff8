import type { KeyType } from "../key-type.ts";

export const stringType: KeyType = {
  name: "string",
  lengthCommand: "STRLEN",
  contents: (key) => ["GET", key],
};
