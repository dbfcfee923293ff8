import type { KeyType } from "../key-type.ts";

export const arrayType: KeyType = {
  name: "array",
  lengthCommand: "ARCOUNT",
};
