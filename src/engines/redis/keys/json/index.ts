import type { KeyType } from "../key-type.ts";

export const jsonType: KeyType = {
  name: "ReJSON-RL",
  read: async (reading) => (await import("./page.ts")).readDocument(reading),
  contents: (key) => ["JSON.GET", key],
};
