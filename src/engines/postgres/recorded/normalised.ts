const QUOTED = /'[^']*'|"[^"]*"/;
const TYPE = /interval|date|time(?:stamp)?(?:tz| with(?:out)? time zone)?|uuid|jsonb?|inet|numeric|text/;
const UNIT = / (?:year|month|day|hour|minute|second)\b/;

/** Applies a replacement everywhere but inside quotes. */
function outsideQuotes(sql: string, pattern: string, replace: (...groups: string[]) => string): string {
  const either = new RegExp(`${QUOTED.source}|${pattern}`, "gi");
  return sql.replace(either, (whole, ...groups) => (/^['"]/.test(whole) ? whole : replace(...groups)));
}

/** Query statistics put `$n` in place of every constant, even where SQL takes no parameter. This mends those places. */
export function plannable(normalised: string): string {
  const typedLiteral = String.raw`\b(${TYPE.source}) (\$\d+)(?:${UNIT.source})?`;
  let sql = outsideQuotes(normalised, typedLiteral, (type, parameter) => `${parameter}::${type}`);
  sql = outsideQuotes(sql, String.raw`\bextract ?\( ?(\$\d+) from\b`, (field) => `pg_catalog.extract(${field},`);
  sql = outsideQuotes(sql, String.raw`\b(current_date ?[+-] ?\$\d+)\b(?!::)`, (days) => `${days}::int`);
  return outsideQuotes(sql, String.raw`\bcount\((\$\d+)\)`, (parameter) => `count(${parameter}::int)`);
}

/** Postgres wants the parameters that are left numbered without a gap. */
export function renumber(sql: string): string {
  const numbers = new Map<string, number>();
  return outsideQuotes(sql, String.raw`(?<!\w)\$(\d+)`, (old) => {
    if (!numbers.has(old)) numbers.set(old, numbers.size + 1);
    return `$${numbers.get(old)}`;
  });
}

/** For an unknown LIMIT the planner expects a tenth of the table, where applications ask for a page. */
export function withTypicalValues(sql: string): string {
  const paged = outsideQuotes(sql, String.raw`\b(limit|offset)\s+\$\d+`, (clause) =>
    /limit/i.test(clause) ? "LIMIT 50" : "OFFSET 0",
  );
  // Statistics keep the constants of GROUP BY, and the select list must match them.
  const unit = /date_trunc\('\w+'/i.exec(sql)?.[0];
  return renumber(unit ? outsideQuotes(paged, String.raw`\bdate_trunc\(\$\d+`, () => unit) : paged);
}

export function withTypes(sql: string, parameters: number[], type: string): string {
  return outsideQuotes(sql, String.raw`(?<!\w)\$(${parameters.join("|")})\b`, (number) => `$${number}::${type}`);
}

/** The planner expects a third of the rows beyond an unknown bound, and few between two. This adds the second. */
export function withNarrowRanges(sql: string): string {
  const column = String.raw`(?:(?:\w+|"[^"]+")\.)?(?:\w+|"[^"]+")`;
  let added = 100_000;
  const closed = outsideQuotes(
    sql,
    String.raw`\b((?:where|and)[\s(]+)(${column})\s*([<>])(?![<>@|])`,
    (start, name, sign) => `${start}${name} ${sign === ">" ? "<" : ">"} $${added++} AND ${name} ${sign}`,
  );
  return renumber(closed);
}
