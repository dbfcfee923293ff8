import type { KeyType } from "../key-type.ts";

export const jsonType: KeyType = {
  name: "ReJSON-RL",
  contents: (key) => ["JSON.GET", key],
};
