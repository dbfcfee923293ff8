import type { KeyType } from "../key-type.ts";
import { readString } from "./page.ts";

export const stringType: KeyType = {
  name: "string",
  read: readString,
  canDecode: true,
  contents: (key) => ["GET", key],
};
