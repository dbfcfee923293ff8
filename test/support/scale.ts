/** `bun run test:full` runs every seeded count in full, and the runs over a million keys. */
export const IS_FULL_RUN = process.env.TEST_FULL === "1";

/** How many generated cases to run: a tenth, except in a full run. */
export function seeded(fullCount) {
  return IS_FULL_RUN ? fullCount : Math.ceil(fullCount / 10);
}
