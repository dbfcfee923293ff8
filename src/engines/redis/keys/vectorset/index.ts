import type { KeyType } from "../key-type.ts";
import { readVector, readVectorSet } from "./page.ts";

export const vectorsetType: KeyType = {
  name: "vectorset",
  collection: { page: readVectorSet, element: readVector },
};
