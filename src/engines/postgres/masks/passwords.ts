/** White space, also as a JSON log spells it. */
const GAP = String.raw`(?:\s|\\[nrt])*`;
const LITERAL = String.raw`(?:[EN]|U&)?'|\$(?!\d)\w*\$`;
const NOT_PARAMETER = String.raw`(?!\s*\$\d+\b)`;

/** Each ends where a password starts. With `within`, it counts only in a text that has that too. */
const LEADS: { lead: RegExp; within?: RegExp }[] = [
  { lead: new RegExp(String.raw`(?<!')password"*(?=${GAP}(?:${LITERAL}|/\*|--|%[Ls]))`, "i") },
  // Also one that is wrongly quoted, which the log keeps as a failed statement.
  { lead: /\bpassword(?=\s+[^\s$])/i, within: /\b(?:create|alter)\s+(?:role|user|group)\b/i },
  { lead: /at or near "+(?=(?:E|U&)?'|\$\w*\$)/i },
  { lead: new RegExp(`password=${NOT_PARAMETER}`, "i") },
  { lead: new RegExp(String.raw`password"*\s*=${NOT_PARAMETER}`, "i"), within: /'|\$\w*\$|\b(?:host|dbname) ?=/ },
  { lead: /\bpostgres(?:ql)?:\/\/[^\s:/@[]*:(?!\d+[/?,'"\s])/i },
];

/** The views in which Postgres shows other sessions' statements, or stored connection strings. */
export const SHOWS_PASSWORDS =
  /\b(pg_stat_(get_(backend_)?)?activity|pg_stat_statements|pg_user_mappings?|user_mapping_options|pg_subscription|primary_conninfo)\b/i;

/**
 * Ends a statement or a log entry at its first password. Where that password ends cannot be known: the text may be cut
 * short, mistyped, or quoted again inside another string.
 */
export function maskPasswords(text: string): string {
  let end = Infinity;
  for (const { lead, within } of LEADS) {
    const found = lead.exec(text);
    if (found && (!within || within.test(text))) end = Math.min(end, found.index + found[0].length);
  }
  return end === Infinity ? text : `${text.slice(0, end)} ***`;
}
