import { sql } from "../fixed-sql.ts";
import { type HealthProbe, probe } from "./probe.ts";

const WAL_END = sql`CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END`;

const ARCHIVES = sql`(current_setting('archive_mode') = 'always'
  OR current_setting('archive_mode') = 'on' AND NOT pg_is_in_recovery())`;

export const replication: HealthProbe[] = [
  probe({
    // A user who may not see a standby's state gets nulls, and such a standby is taken to count.
    cases: sql`
      SELECT * FROM (
        SELECT names AS synchronous_standby_names, current_setting('synchronous_commit') AS synchronous_commit,
          coalesce(substring(names FROM '(?i)^\s*(?:first|any)?\s*(\d+)\s*\(')::int, 1) AS standbys_needed,
          (SELECT count(*) FROM pg_stat_replication WHERE sync_state IS NULL
            OR sync_state IN ('sync', 'quorum') AND state IN ('streaming', 'stopping')) AS standbys_connected,
          (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep') AS waiting_commits
        FROM current_setting('synchronous_standby_names') AS names
        WHERE btrim(names) <> '' AND NOT pg_is_in_recovery()) quorum
      WHERE standbys_connected < standbys_needed`,
    severity: "critical",
    summary: "Too few synchronous standbys are connected, so every synchronous commit hangs until they are back.",
    next: "Have the user bring the standbys back, or correct synchronous_standby_names and reload.",
  }),
  probe({
    cases: sql`
      SELECT failed_count, last_failed_wal, date_trunc('second', last_failed_time) AS last_failed, last_archived_wal,
        date_trunc('second', last_archived_time) AS last_archived
      FROM pg_stat_archiver WHERE ${ARCHIVES} AND last_failed_time > coalesce(last_archived_time, '-infinity')`,
    severity: "critical",
    summary: "WAL archiving is failing. Backups cannot be restored past this point, and WAL fills the disk.",
    next: 'Call diagnose with checks:["log"], and have the user repair archive_command or the place it writes to.',
  }),
  probe({
    cases: sql`
      SELECT current_setting('archive_mode') AS archive_mode WHERE ${ARCHIVES}
        AND NOT EXISTS (SELECT FROM pg_settings WHERE name IN ('archive_command', 'archive_library') AND setting <> '')`,
    severity: "warning",
    summary: "WAL archiving is on and has no command, so nothing is archived and WAL fills the disk.",
    next: "Have the user set archive_command, or turn archive_mode off.",
  }),
  probe({
    // A command that hangs never counts as failed.
    applies: sql`SELECT WHERE ${ARCHIVES} AND has_function_privilege('pg_ls_archive_statusdir()', 'EXECUTE')`,
    cases: sql`
      SELECT count(*) AS waiting_files, round(extract(epoch FROM now() - min(modification))) AS oldest_seconds
      FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready'
      HAVING count(*) >= 10 OR min(modification) < now() - interval '5 minutes'`,
    severity: ({ waiting_files = 0 }) => (waiting_files >= 640 ? "critical" : "warning"),
    summary: "WAL archiving has fallen behind. These files are in no backup yet, and stay on the disk.",
    next: "Have the user check whether archive_command hangs or is too slow.",
  }),
  probe({
    cases: sql`
      SELECT slot_name AS slot, slot_type AS type, wal_status,
        pg_wal_lsn_diff(${WAL_END}, restart_lsn) AS retained_wal_bytes
      FROM pg_replication_slots WHERE NOT active ORDER BY 4 DESC NULLS LAST`,
    severity: ({ retained_wal_bytes = 0 }) => (retained_wal_bytes >= 10e9 ? "critical" : "warning"),
    summary: "Nobody reads these replication slots, and they keep WAL until the disk is full.",
    next: "Have the user bring the consumer back, or drop the slot with pg_drop_replication_slot.",
  }),
  probe({
    cases: sql`
      SELECT application_name AS replica, state, sync_state, pg_wal_lsn_diff(${WAL_END}, replay_lsn) AS lag_bytes,
        round(extract(epoch FROM replay_lag)::numeric, 1) AS lag_seconds
      FROM pg_stat_replication ORDER BY 4 DESC NULLS LAST`,
    severity: ({ lag_bytes = 0, lag_seconds = 0 }) => (lag_bytes >= 16e6 || lag_seconds >= 30 ? "warning" : "info"),
    summary: "These replicas follow this node. Their lag is a warning from 16 MB or 30 seconds.",
    next: "For one that lags, check its load, and whether a long query there holds up replay.",
  }),
  probe({
    cases: sql`
      SELECT * FROM (
        SELECT pg_is_wal_replay_paused() AS replay_paused, EXISTS (SELECT FROM pg_stat_wal_receiver) AS receiving,
          greatest(0, pg_wal_lsn_diff(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())) AS unreplayed_bytes,
          round(extract(epoch FROM now() - pg_last_xact_replay_timestamp())::numeric) AS seconds_since_last_replay
        WHERE pg_is_in_recovery() OFFSET 0) replica
      WHERE replay_paused OR NOT receiving OR unreplayed_bytes >= 16e6`,
    severity: "warning",
    summary: "This node is a replica that is not keeping up, so it serves old data.",
    next: "If replay is paused, have the user run pg_wal_replay_resume(). If it is not receiving, read its log.",
  }),
];
