export { applyChange } from "./apply.ts";
export { restore } from "./restore.ts";
export { applySweep } from "./sweep.ts";
