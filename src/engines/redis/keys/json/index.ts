import { JSON_TYPE } from "../../guard/commands/key-types.ts";
import type { KeyType } from "../key-type.ts";

export const jsonType: KeyType = {
  name: JSON_TYPE,
  read: async (reading) => (await import("./page.ts")).readDocument(reading),
  contents: (key) => ["JSON.GET", key],
};
