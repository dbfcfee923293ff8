import { sql } from "../fixed-sql.ts";
import { type HealthProbe, probe } from "./probe.ts";

const SESSIONS = sql`(
  SELECT *, round(extract(epoch FROM clock_timestamp() - xact_start)::numeric, 1) AS transaction_seconds,
    round(extract(epoch FROM clock_timestamp() - state_change)::numeric, 1) AS state_seconds
  FROM pg_stat_activity WHERE pid <> pg_backend_pid())`;
const OTHERS = sql`(SELECT * FROM ${SESSIONS} sessions WHERE application_name IS DISTINCT FROM 'mcp-redis')`;

const PREPARED_SECONDS = sql`round(extract(epoch FROM now() - prepared)::numeric, 1)`;

/**
 * pg_blocking_pids gives 0 for any prepared transaction. Its locks have no pid, and one of them is on its own
 * transaction id, which names it.
 */
const PREPARED_BLOCKERS = sql`
  SELECT DISTINCT gid AS prepared_transaction, ${PREPARED_SECONDS} AS transaction_seconds
  FROM held wanted JOIN held theirs USING (object)
    JOIN held own ON own.virtualtransaction = theirs.virtualtransaction AND own.pid IS NULL
    JOIN pg_prepared_xacts ON transaction = own.transactionid
  WHERE wanted.pid = w.pid AND NOT wanted.granted AND theirs.pid IS NULL AND 0 = ANY (blockers)`;

export const locks: HealthProbe[] = [
  probe({
    cases: sql`
      WITH held AS MATERIALIZED (
        SELECT *, (locktype, database, relation, page, tuple, transactionid, classid, objid, objsubid)::text AS object
        FROM pg_locks WHERE pid IS NULL OR NOT granted)
      SELECT w.pid, w.state_seconds AS waiting_seconds, w.wait_event AS lock, w.query, (
        SELECT json_agg(blocker) FROM (
          SELECT to_json(p) AS blocker FROM (${PREPARED_BLOCKERS}) p
          UNION ALL SELECT to_json(b) FROM (
            SELECT pid, application_name AS application, state, transaction_seconds, query FROM ${SESSIONS} sessions
            WHERE pid = ANY (blockers) ORDER BY xact_start LIMIT 2) b) both_kinds) AS blocked_by
      FROM (SELECT * FROM ${OTHERS} others WHERE wait_event_type = 'Lock' OFFSET 0) w,
        pg_blocking_pids(w.pid) AS blockers ORDER BY w.state_change`,
    severity: ({ waiting_seconds = 0 }) => (waiting_seconds >= 30 ? "critical" : "warning"),
    summary: "These sessions are waiting for locks.",
    next: "The blocker must commit or roll back. Ask the user before ending a session with pg_terminate_backend, or a prepared transaction with ROLLBACK PREPARED.",
  }),
];

export const activity: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT * FROM (
        SELECT count(*) AS connections, current_setting('max_connections')::int AS max_connections,
          count(*) FILTER (WHERE state = 'active') AS active, count(*) FILTER (WHERE state = 'idle') AS idle,
          count(*) FILTER (WHERE state LIKE 'idle in%') AS idle_in_transaction
        FROM pg_stat_activity
        WHERE coalesce(backend_type, 'client backend') = 'client backend' AND datid IS NOT NULL) counts
      WHERE connections >= least(501, 0.8 * max_connections) OR idle_in_transaction > 100`,
    severity: ({ connections = 0, max_connections = 0 }) =>
      connections >= 0.95 * max_connections ? "critical" : "warning",
    summary: "Very many connections are open. At max_connections, new ones are refused.",
    next: "Look for a client that leaks connections, or have the user put a pooler in front.",
  }),
  probe({
    cases: sql`
      SELECT pid, usename AS "user", application_name AS application, state, transaction_seconds, state_seconds,
        query
      FROM ${OTHERS} others WHERE backend_type = 'client backend' AND transaction_seconds >= 1 ORDER BY xact_start`,
    severity: ({ transaction_seconds = 0 }) => (transaction_seconds >= 60 ? "warning" : "info"),
    summary: "These transactions are open. A long one holds its locks and keeps vacuum from removing dead rows.",
    next: "For an active one, call explain_query. One that is idle in transaction is a client that did not commit.",
  }),
  probe({
    cases: sql`
      SELECT gid AS prepared_transaction, owner, database, ${PREPARED_SECONDS} AS transaction_seconds
      FROM pg_prepared_xacts ORDER BY prepared`,
    examples: 1_000,
    severity: ({ transaction_seconds = 0 }) => (transaction_seconds >= 60 ? "warning" : "info"),
    summary: "These prepared transactions have no session. They hold locks and hold back vacuum, even after a restart.",
    next: "If their coordinator is gone, have the user end each with COMMIT PREPARED or ROLLBACK PREPARED.",
  }),
];

export const waits: HealthProbe[] = [
  probe({
    cases: sql`
      SELECT wait_event_type AS type, wait_event AS event, count(*) AS sessions FROM ${OTHERS} others
      WHERE state = 'active' AND backend_type <> 'walsender' AND wait_event_type <> 'Activity'
      GROUP BY 1, 2 ORDER BY 3 DESC`,
    severity: ({ sessions = 0 }) => (sessions >= 5 ? "warning" : "info"),
    summary: "Active sessions are waiting for these events at this moment.",
    next: 'For Lock, call diagnose with checks:["locks"]. For IO or LWLock, call get_top_queries.',
  }),
];
