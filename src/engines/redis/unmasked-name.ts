/** For a rename or copy for which `masks.followRename` holds. */
export const UNMASKED_BY_NEW_NAME =
  "Only the old name says that there is a secret in this key's name or value. Once this MCP server restarts, reads " +
  "will show it. To prevent that, keep the old name inside the new one.";
