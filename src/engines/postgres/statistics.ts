import { asFailure } from "../../core/failure.ts";
import type { Reply } from "../../core/tool.ts";
import { topOf } from "../../core/totals.ts";
import type { Masks } from "../../core/values/masks.ts";
import { milliseconds } from "./cluster/messages.ts";
import { adminOf, findNode, idName, listNodes, type Pooler } from "./cluster/topology.ts";
import { type Address, ask, hasAdmin, type PgCall } from "./dialect.ts";
import { Fixed, sql } from "./fixed-sql.ts";
import { cutSql, maskSql } from "./masks/sql-text.ts";
import { OWN_STATEMENT } from "./own-statements.ts";

type Ranking = "resources" | "total_time" | "mean_time";
export type QueryStats = Reply & { query: string; calls: number; total_ms: number; mean_ms: number };

/** The node whose statistics a call reads, and the period that they cover. Each node keeps its own. */
type StatisticsSource = { node?: Pooler; seesAll: boolean; statistics: Reply };

export const NOT_ALL_VISIBLE = "This user sees only its own sessions and statements. GRANT pg_monitor shows all.";

const PERIOD = sql`
  SELECT CASE WHEN pg_is_in_recovery() THEN 'replica' ELSE 'primary' END AS role,
    date_trunc('second', pg_postmaster_start_time()) AS server_started,
    date_trunc('second', pg_stat_get_db_stat_reset_time(oid)) AS counters_reset,
    pg_has_role('pg_read_all_stats', 'USAGE') AS sees_all,
    (SELECT setting FROM pg_settings WHERE name = 'data_directory') AS folder
  FROM pg_database WHERE datname = current_database()`;

const STATEMENTS_RESET = sql`
  SELECT date_trunc('second', stats_reset) AS reset FROM @pg_stat_statements.pg_stat_statements_info`;

/** This database's statements, without ours. */
export const STATEMENTS = sql`(
  SELECT * FROM @pg_stat_statements.pg_stat_statements s
  WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND queryid IS NOT NULL AND ${Fixed.NOT_OWN} AND to_jsonb(s) ->> 'toplevel' IS DISTINCT FROM 'false') statements`;

const TOP_STATEMENTS = sql`
  SELECT left(query, 100000) AS query, calls, round(total_exec_time::numeric, 1) AS total_ms,
    round(mean_exec_time::numeric, 2) AS mean_ms, round(max_exec_time::numeric, 1) AS max_ms, rows,
    shared_blks_read AS blocks_read, wal_bytes, round(100 * share::numeric, 1) AS largest_share_percent
  FROM (
    SELECT *, greatest(
      total_exec_time / nullif(sum(total_exec_time) OVER (), 0),
      (shared_blks_hit + shared_blks_read) / nullif(sum(shared_blks_hit + shared_blks_read) OVER (), 0),
      shared_blks_read / nullif(sum(shared_blks_read) OVER (), 0),
      shared_blks_dirtied / nullif(sum(shared_blks_dirtied) OVER (), 0),
      wal_bytes / nullif(sum(wal_bytes) OVER (), 0)) AS share
    FROM ${STATEMENTS}) shares
  WHERE $1 <> 'resources' OR share > 0.05
  ORDER BY CASE $1 WHEN 'mean_time' THEN mean_exec_time ELSE total_exec_time END DESC LIMIT $2`;

/** The gateway does not say which node answered, but each node has its own data folder. */
async function nameOfFolder(call: PgCall, folder: unknown): Promise<string | undefined> {
  const nodes = hasAdmin(call) && folder ? await listNodes(adminOf(call)).catch(() => []) : [];
  const matches = nodes.filter(({ record }) => record.pgDataDir === folder);
  return matches.length === 1 ? matches[0]?.name : undefined;
}

export async function findSource(call: PgCall, wanted?: string): Promise<StatisticsSource> {
  const node = wanted ? await findNode(adminOf(call), wanted) : undefined;
  const [{ folder, sees_all, ...period } = {}] = await ask(call, PERIOD, [], { node: node?.address });
  const name = node?.name ?? (await nameOfFolder(call, folder));
  return { node, seesAll: sees_all === true, statistics: { node: name, ...period } };
}

/** Since when pg_stat_statements has counted. Before Postgres 14 it does not say. */
export async function statementsSince(call: PgCall, node?: Address): Promise<unknown> {
  return (await ask(call, STATEMENTS_RESET, [], { node }).catch(() => []))[0]?.reset;
}

export function topStatements(call: PgCall, by: Ranking, limit: number, node?: Address): Promise<QueryStats[]> {
  return ask<QueryStats>(call, TOP_STATEMENTS, [by, limit], { node });
}

/** The gateways' own statistics, ranked together. Their `limit` cuts by calls, so all entries are asked for. */
export async function topGatewayQueries(
  call: PgCall,
  by: Ranking,
  limit: number,
): Promise<{ queries: QueryStats[]; errors: string[] }> {
  const admin = adminOf(call);
  const { gateways } = await admin("GetGateways");
  const errors: string[] = [];
  const isOwn = new RegExp(OWN_STATEMENT, "i");
  const lists = gateways.map(async ({ id }): Promise<QueryStats[]> => {
    const answer = await admin("GetGatewayQueries", { gatewayId: id }).catch((error) => {
      errors.push(call.redact(`${idName(id)}: ${asFailure(error).message}`));
    });
    const theirs = (answer?.snapshot.queries ?? []).filter(({ normalizedSql }) => !isOwn.test(normalizedSql));
    return theirs.map((entry) => ({
      query: entry.normalizedSql,
      gateway: idName(id),
      calls: entry.calls,
      errors: entry.errors,
      rows: entry.totalRows,
      total_ms: milliseconds(entry.totalDuration),
      mean_ms: milliseconds(entry.averageDuration),
      p99_ms: milliseconds(entry.p99Duration),
    }));
  });
  const field = by === "mean_time" ? "mean_ms" : "total_ms";
  const all = (await Promise.all(lists)).flat();
  return { queries: topOf(all, limit, (each) => each[field]), errors };
}

/** Masks the text of a statement, cuts it to `maxBytes`, and marks the cut. */
export function withShortQuery<T extends { query: string }>(masks: Masks, entry: T, maxBytes: number): T {
  const whole = maskSql(masks, entry.query);
  const query = cutSql(masks, whole, maxBytes);
  return { ...entry, query, ...(query !== whole && { value_truncated: true }) };
}
