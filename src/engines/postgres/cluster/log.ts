import { Failure } from "../../../core/failure.ts";
import { type Address, ask, type PgCall } from "../dialect.ts";
import { sql } from "../fixed-sql.ts";
import { maskPasswords } from "../masks/passwords.ts";
import { maskLogEntry } from "../masks/sql-text.ts";

/** A line's first level, in the stderr, csvlog or jsonlog format. Later ones belong to quoted text. */
export const LEVEL =
  /\b(PANIC|FATAL|ERROR|WARNING|LOG|NOTICE|INFO|DEBUG|DETAIL|HINT|CONTEXT|STATEMENT|QUERY)(?:: {2}|,|")/;

/** As hex, because the tail can start inside a character. One byte more shows whether it starts a line. */
const TAIL = sql`
  SELECT file, size, encode(pg_read_binary_file(file, greatest(0, size - $1 - 1), $1 + 1, true), 'hex') AS tail
  FROM coalesce(pg_current_logfile(), 'postgresql.log') AS file, pg_stat_file(file, true)`;

type LogTail = { file: string; size: number; lines: string[] };

/** A statement of several lines is one entry. What is left of an entry that the tail starts in could be a password. */
function entriesOf(lines: string[], isCut: boolean): string[] {
  const entries: string[][] = [];
  for (const line of lines.slice(isCut ? 1 : 0)) {
    const last = entries.at(-1);
    const goesOn = line.startsWith("\t");
    if (last && (goesOn || (!LEVEL.test(line) && LEVEL.test(last[0] ?? "")))) last.push(line);
    else if (!goesOn) entries.push([line]);
  }
  return entries.map((entry) => entry.join("\n"));
}

/** The whole lines within the last `maxBytes` of the server's log. */
export async function readLogTail(call: PgCall, maxBytes: number, node: Address | undefined): Promise<LogTail> {
  const [log] = await ask<{ file: string; size: number; tail: string | null }>(call, TAIL, [maxBytes], { node });
  if (typeof log?.tail !== "string") {
    throw new Failure("unavailable", "Postgres knows of no log file. Turn logging_collector on, and restart it.");
  }
  const entries = entriesOf(Buffer.from(log.tail, "hex").toString().split(/\r?\n/), log.size > maxBytes);
  const lines = entries.flatMap((entry) => maskLogEntry(call.masks, call.redact(maskPasswords(entry))).split("\n"));
  return { file: log.file, size: log.size, lines: lines.filter(Boolean) };
}
