import type { KeyType } from "../key-type.ts";

export const vectorsetType: KeyType = {
  name: "vectorset",
  lengthCommand: "VCARD",
};
