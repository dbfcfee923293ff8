import { SYSTEM_SCHEMAS, sql } from "../fixed-sql.ts";
import { BLOCK, type HealthProbe, probe } from "./probe.ts";

const TABLES = sql`(
  SELECT s.*, s.relid::regclass AS "table", c.relpages * ${BLOCK} AS bytes, c.reltuples, c.reloptions
  FROM pg_stat_user_tables s JOIN pg_class c ON c.oid = s.relid
  WHERE s.schemaname !~ ${SYSTEM_SCHEMAS} AND c.relkind <> 'p') tables`;

/** The share of each page that `reloptions` lets Postgres fill, or null for the default. */
export const FILL = sql`(SELECT option_value::numeric / 100 FROM pg_options_to_table(reloptions)
  WHERE option_name = 'fillfactor')`;

export const bloat: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT "table", n_dead_tup AS dead_rows, n_live_tup AS live_rows,
        date_trunc('second', greatest(last_vacuum, last_autovacuum)) AS last_vacuum
      FROM ${TABLES} WHERE n_dead_tup >= 10000 AND n_dead_tup > n_live_tup / 4 ORDER BY n_dead_tup DESC`,
    severity: "warning",
    summary: "More than a fifth of the rows in these tables are dead.",
    next: 'Have the user VACUUM them. If the rows stay, find the old transaction with checks:["activity"].',
  }),
  probe({
    // A row takes its values, a header of 24 bytes and a pointer of 4.
    cases: sql`
      SELECT "table", bytes, (bytes - needed)::int8 AS estimated_waste_bytes
      FROM ${TABLES}, LATERAL (
        SELECT reltuples * (32 + sum(avg_width * (1 - null_frac))) / coalesce(${FILL}, 1) AS needed FROM pg_stats
        WHERE (pg_stats.schemaname, tablename) = (tables.schemaname, relname) AND NOT inherited) estimate
      WHERE bytes >= 10e6 AND reltuples >= 0 AND needed < bytes / 2 ORDER BY 3 DESC`,
    severity: "warning",
    summary: "These tables take more than twice the space that their rows need.",
    next: "New rows will reuse the space. To give it back, have the user run pg_repack, or VACUUM FULL, which locks.",
  }),
];

export const vacuum: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT *, 2146483648 - xid_age AS transactions_left FROM (
        SELECT 'table' AS kind, c.oid::regclass::text AS name,
          greatest(age(c.relfrozenxid), age(t.relfrozenxid))::int8 AS xid_age
        FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
        WHERE c.relkind IN ('r', 'm') AND c.relfrozenxid <> '0'
        UNION ALL
        SELECT 'database', datname, age(datfrozenxid) FROM pg_database WHERE datname <> current_database()) ages
      WHERE xid_age > least(1.5e9, 2 * current_setting('autovacuum_freeze_max_age')::int8) ORDER BY xid_age DESC`,
    severity: ({ xid_age = 0 }) => (xid_age > 1.5e9 ? "critical" : "warning"),
    summary: "Freezing has fallen behind. When no transactions are left, Postgres stops all writes.",
    next: "Have the user end old transactions, drop stale replication slots, and run VACUUM (FREEZE) on these.",
  }),
  probe({
    cases: sql`SELECT name, setting FROM pg_settings WHERE name IN ('autovacuum', 'track_counts') AND setting = 'off'`,
    severity: "warning",
    summary: "Autovacuum is not running, so dead rows pile up and plans go stale.",
    next: "Have the user turn these settings on.",
  }),
  probe({
    cases: sql`
      SELECT "table", n_dead_tup AS dead_rows, n_mod_since_analyze AS changes_since_analyze, autovacuum_off,
        date_trunc('second', done) AS last_vacuum_or_analyze
      FROM ${TABLES}, greatest(last_vacuum, last_autovacuum, last_analyze, last_autoanalyze) AS done,
        LATERAL (SELECT count(*) > 0 AS autovacuum_off FROM pg_options_to_table(reloptions)
          WHERE option_name = 'autovacuum_enabled' AND CASE option_name WHEN 'autovacuum_enabled'
            THEN NOT option_value::bool END) options
      WHERE greatest(n_dead_tup, n_mod_since_analyze) > 10000 + reltuples / 5
        AND (autovacuum_off OR done IS NULL OR done < now() - interval '1 day')
      ORDER BY greatest(n_dead_tup, n_mod_since_analyze) DESC`,
    severity: "warning",
    summary: "These tables have changed much, and autovacuum has not kept up with them.",
    next: "Have the user run VACUUM (ANALYZE) on them, and turn autovacuum on where it is off.",
  }),
  probe({
    cases: sql`
      SELECT pid, relid::regclass AS "table", phase, heap_blks_scanned AS blocks_scanned, heap_blks_total AS blocks
      FROM pg_stat_progress_vacuum WHERE datname = current_database() ORDER BY heap_blks_total DESC`,
    severity: "info",
    summary: "These vacuums are running.",
    next: "Let them finish.",
  }),
];

export const missingIndexes: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT "table", seq_scan AS full_scans, seq_tup_read AS rows_read, coalesce(idx_scan, 0) AS index_scans, bytes
      FROM ${TABLES}
      WHERE seq_scan >= 20 AND seq_tup_read >= 10000 * seq_scan AND seq_tup_read > coalesce(idx_tup_fetch, 0)
      ORDER BY seq_tup_read DESC`,
    severity: "warning",
    summary: "These large tables are mostly read by scanning them whole.",
    next: "Call analyze_workload_indexes.",
  }),
];

export const cache: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT kind, round(100 * hit / (hit + read), 1) AS hit_percent, read AS blocks_read,
        current_setting('shared_buffers') AS shared_buffers
      FROM (
        SELECT 'database' AS kind, blks_hit::numeric AS hit, blks_read AS read FROM pg_stat_database
        WHERE datname = current_database()
        UNION ALL SELECT 'tables', sum(heap_blks_hit), sum(heap_blks_read) FROM pg_statio_user_tables
        UNION ALL SELECT 'indexes', sum(idx_blks_hit), sum(idx_blks_read) FROM pg_statio_user_indexes) counts
      WHERE read >= 10000 AND hit < 19 * read ORDER BY 2`,
    severity: "warning",
    summary: "Fewer than 95% of block reads are found in shared buffers.",
    next: "Call get_top_queries for the statements that read most blocks. If those are sound, raise shared_buffers.",
  }),
];
