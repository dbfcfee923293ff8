// How statistics and activity lists tell our statements from the application's.

/** For a person who reads the server's log. Multigres's gateway strips comments, so it is not enough by itself. */
export const OWN_COMMENT = "/* mcp-redis */";
/** A name survives the gateway, which also replaces every literal. It names our subqueries, cursor and savepoint. */
export const OWN_NAME = "mcp_redis_own";

/** Statements of ours that have no place for a name. */
const UNNAMED = [
  "(begin|start)( transaction)? read only$",
  "(rollback|deallocate all|set constraints all immediate)$",
  "set local (statement_timeout|lock_timeout|standard_conforming_strings|search_path|jit)",
  "set local (cursor_tuple_fraction|plan_cache_mode|enable_partition_pruning)",
  "explain [(](costs|verbose, format|analyze, buffers)",
];

/** A regular expression that JavaScript and Postgres read alike. Match it without regard to case. */
export const OWN_STATEMENT: string = `/[*] mcp-redis [*]/|${OWN_NAME}|^(${UNNAMED.join("|")})`;

/** A query of ours, marked as such. Postgres keeps the order of a subquery that is only passed on. */
export function ownQuery(query: string): string {
  return `SELECT * FROM (${query}) AS ${OWN_NAME} ${OWN_COMMENT}`;
}
