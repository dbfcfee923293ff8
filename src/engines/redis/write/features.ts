export type { Features } from "../driver/features.ts";
