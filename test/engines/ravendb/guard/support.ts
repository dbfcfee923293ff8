import { resolveEnvironment } from "../../../../src/config/resolve.ts";

export const { settings } = resolveEnvironment("default", [], []);

/** The code of the failure that `work` throws, or "passed". */
export function verdict(work) {
  try {
    work();
    return "passed";
  } catch (error) {
    return error.code ?? String(error);
  }
}
