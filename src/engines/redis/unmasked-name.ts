import type { Masks } from "../../core/values/masks.ts";
import type { Arg } from "./command.ts";

export const UNMASKED_BY_NEW_NAME =
  "Only the old name says that there is a secret in this key's name or value. Once this MCP server restarts, reads " +
  "will show it. To prevent that, keep the old name inside the new one.";

/** Keeps a renamed or copied key masked as it was, and gives the warning if that was needed. */
export function maskWarningFor(masks: Masks, from: Arg, to: Arg): string | undefined {
  return masks.followRename(from.toString(), to.toString()) ? UNMASKED_BY_NEW_NAME : undefined;
}
