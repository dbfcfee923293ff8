import { SYSTEM_SCHEMAS, sql } from "../fixed-sql.ts";
import { BLOCK, type HealthProbe, probe } from "./probe.ts";
import { FILL } from "./tables.ts";

/** `shape` holds what two indexes must share to do the same job, and `keys` each column with its class and order. */
const INDEXES = sql`(
  SELECT i.*, indexrelid::regclass AS "index", indrelid::regclass AS "table", c.relpages * ${BLOCK} AS bytes,
    c.reltuples, c.reloptions, c.relkind, c.relispartition, c.relam, n.nspname,
    EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid) OR indisunique AS enforces,
    regexp_replace(concat(c.relam, '|', indexprs, '|', indpred), ':location -?\d+', '', 'g') AS shape,
    ARRAY(SELECT concat_ws(' ', indkey[k], indclass[k], indcollation[k], indoption[k])
      FROM generate_series(0, indnkeyatts - 1) k) AS keys
  FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname !~ ${SYSTEM_SCHEMAS})`;

export const indexHealth: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT "index", "table" FROM ${INDEXES} i
      WHERE NOT indisvalid AND indexrelid NOT IN (
        SELECT index_relid FROM pg_stat_progress_create_index WHERE index_relid IS NOT NULL)`,
    severity: "warning",
    summary: "These indexes are invalid: no query uses them, yet writes may keep them up.",
    next: "Have the user rebuild them with REINDEX INDEX CONCURRENTLY, or drop them.",
  }),
  probe({
    cases: sql`
      SELECT pid, command, relid::regclass AS "table", nullif(index_relid, 0)::regclass AS "index", phase, blocks_done,
        blocks_total AS blocks, nullif(current_locker_pid, 0) AS waiting_for_pid
      FROM pg_stat_progress_create_index WHERE datname = current_database() ORDER BY pid`,
    severity: "info",
    summary: "These indexes are being built.",
    next: "Let them finish. A concurrent build waits for every older transaction.",
  }),
  probe({
    cases: sql`
      WITH valid AS MATERIALIZED (SELECT * FROM ${INDEXES} i WHERE indisvalid)
      SELECT a."index", a."table", min(b."index"::text) AS covered_by, a.bytes
      FROM valid a JOIN valid b ON (a.indrelid, a.shape) = (b.indrelid, b.shape) AND a.indexrelid <> b.indexrelid
      WHERE NOT a.enforces AND NOT a.relispartition AND a.keys = b.keys[1:a.indnkeyatts]
        AND a.indkey::int2[] <@ b.indkey::int2[]
        AND (b.enforces OR a.indnatts < b.indnatts OR a.indnkeyatts < b.indnkeyatts OR a.indexrelid > b.indexrelid)
      GROUP BY 1, 2, 4 ORDER BY a.bytes DESC`,
    severity: "warning",
    summary: "These indexes are duplicates: another index starts with the same columns.",
    next: "Have the user drop them with DROP INDEX CONCURRENTLY.",
  }),
  probe({
    // An entry takes its values, a header of 8 bytes and a pointer of 4. Deduplication only makes the estimate safer.
    cases: sql`
      SELECT "index", "table", bytes, (bytes - needed)::int8 AS estimated_waste_bytes
      FROM ${INDEXES} i, LATERAL (
        SELECT 16 + sum(avg_width) AS width, count(*) AS known
        FROM pg_attribute JOIN pg_class t ON t.oid = attrelid
          JOIN pg_stats s ON (schemaname, tablename, s.attname) = (nspname, t.relname, pg_attribute.attname)
        WHERE attrelid = indrelid AND attnum = ANY (indkey) AND NOT inherited) entry,
        LATERAL (SELECT reltuples * width / coalesce(${FILL}, 0.9) AS needed) estimate
      WHERE bytes >= 10e6 AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree') AND known = indnatts
        AND reltuples >= 0 AND (needed < bytes / 2 OR bytes - needed > greatest(100e6, bytes * 0.4))
      ORDER BY 4 DESC`,
    severity: "warning",
    summary: "These indexes are bloated.",
    next: "Have the user rebuild them with REINDEX INDEX CONCURRENTLY.",
  }),
  probe({
    cases: sql`
      SELECT "index", "table", pg_stat_get_numscans(indexrelid) AS scans, bytes FROM ${INDEXES} i
      WHERE indisvalid AND NOT enforces AND bytes >= 1e6 AND pg_stat_get_numscans(indexrelid) <= 50
      ORDER BY bytes DESC`,
    severity: "info",
    summary: "These indexes were rarely or never used on this node in the period of the statistics.",
    next: "Before any is dropped, check the replicas, and jobs that run seldom.",
  }),
];

export const sequences: HealthProbe[] = [
  probe({
    // A sequence feeds a column as its default or as its identity, and that column's type may end first.
    cases: sql`
      SELECT q.seqrelid::regclass AS sequence, attrelid::regclass AS "table", attname AS "column",
        format_type(atttypid, NULL) AS column_type, last_value, bound AS "limit", used_percent
      FROM pg_sequence q JOIN pg_class c ON c.oid = q.seqrelid AND c.relpersistence <> 't'
      LEFT JOIN (
        SELECT refobjid AS seqrelid, adrelid AS relid, adnum AS num
        FROM pg_depend JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid)
        WHERE refclassid = 'pg_class'::regclass
        UNION SELECT objid, refobjid, refobjsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND deptype = 'i' AND refobjsubid > 0) uses USING (seqrelid)
      LEFT JOIN pg_attribute ON (attrelid, attnum) = (relid, num),
      LATERAL (SELECT
        CASE WHEN has_sequence_privilege(q.seqrelid, 'SELECT,USAGE') AND c.relpersistence = 'p'
          THEN pg_sequence_last_value(q.seqrelid) END AS last_value,
        CASE atttypid WHEN 'int2'::regtype THEN 32767 WHEN 'int4'::regtype THEN 2147483647 END AS type_max) known,
      LATERAL (SELECT
        CASE WHEN seqincrement > 0 THEN least(seqmax, type_max) ELSE greatest(seqmin, -type_max) END AS bound,
        CASE WHEN seqincrement > 0 THEN greatest(seqmin, 0) ELSE least(seqmax, 0) END::numeric AS origin) ends,
      round(100 * (last_value - origin) / nullif(bound - origin, 0), 1) AS used_percent
      WHERE used_percent >= 75 AND NOT (seqcycle AND bound IN (seqmax, seqmin)) ORDER BY used_percent DESC`,
    severity: ({ used_percent = 0 }) => (used_percent > 90 ? "critical" : "warning"),
    summary: "These sequences are running out. At the limit, inserts fail.",
    next: "Have the user change the column and its sequence to bigint, which rewrites the table.",
  }),
  probe({
    cases: sql`SELECT seqrelid::regclass AS sequence FROM pg_sequence
      WHERE NOT has_sequence_privilege(seqrelid, 'SELECT,USAGE')`,
    severity: "info",
    summary: "This user may not read these sequences, so they were not checked.",
    next: "Have the user GRANT SELECT on them.",
  }),
];

export const constraints: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT conname AS "constraint", nullif(conrelid, 0)::regclass AS "table",
        nullif(confrelid, 0)::regclass AS "references"
      FROM pg_constraint WHERE NOT convalidated ORDER BY 2, 1`,
    severity: "warning",
    summary: "These constraints are not validated, so older rows may break them.",
    next: "Have the user run ALTER TABLE ... VALIDATE CONSTRAINT.",
  }),
];
