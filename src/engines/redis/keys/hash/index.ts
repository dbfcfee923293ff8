import type { KeyType } from "../key-type.ts";
import { readHash, readHashField } from "./page.ts";

export const hashType: KeyType = {
  name: "hash",
  collection: { page: readHash, element: readHashField, canMatch: true, textField: "its name" },
  contents: (key) => ["HGETALL", key],
};
