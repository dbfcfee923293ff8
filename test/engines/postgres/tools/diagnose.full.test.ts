import { afterAll, expect, test } from "bun:test";
import { PASSWORD, startPostgres, startReplica } from "../../../support/postgres.ts";
import { startAdmin } from "../../../support/postgres-admin.ts";
import { until } from "../../../support/process.ts";

// Autovacuum is on, and too slow to clear a planted fault away.
const config = [
  "autovacuum_naptime = 1d",
  "shared_buffers = 8MB",
  "max_connections = 30",
  "max_prepared_transactions = 20",
];
const server = await startPostgres({ config });
const replica = await startReplica(server);
const { call } = await server.product();
afterAll(replica.stop);
afterAll(server.stop);

/** One session a statement, because a session reports its statistics when it ends. */
async function plant(...statements) {
  for (const statement of statements) {
    const sql = await server.session();
    await sql(statement);
    await sql.end();
  }
}

function finding(check, summary, caller = call, more = {}) {
  const look = async () => {
    const got = await caller("diagnose", { checks: [check], ...more });
    const found = got.findings.find((each) => each.check === check && each.summary.includes(summary));
    if (!found) throw new Error(JSON.stringify(got));
    return found;
  };
  return until(look, `a finding of ${check}`, 8_000);
}
const cases = async (check, summary) => (await finding(check, summary)).evidence.cases;
const table = (name, rows) => `CREATE TABLE ${name} AS SELECT n, md5(n::text) FROM generate_series(1, ${rows}) n`;

test("a healthy server has no warning, and all 13 checks run", async () => {
  await plant(table("fine", 200_000), "CREATE UNIQUE INDEX ON fine (md5)", "VACUUM ANALYZE");
  await server.sql("SELECT pg_stat_reset(), pg_stat_statements_reset()");
  await until(async () => (await server.sql("SELECT FROM pg_stat_replication WHERE replay_lsn = sent_lsn")).length);
  const got = await call("diagnose");
  expect(got.not_checked).toEqual([]);
  expect(got.findings.filter(({ severity }) => severity !== "info")).toEqual([]);
  expect(new Set([...got.passed, ...got.findings.map(({ check }) => check)]).size).toBe(13);
  expect(got.statistics).toMatchObject({ role: "primary", counters_reset: expect.any(String) });
});

test("bloat, and the indexes that it leaves bloated", async () => {
  await plant(table("worn", 250_000), "CREATE INDEX worn_index ON worn (md5)", "DELETE FROM worn WHERE n % 10 > 0");
  expect(await cases("bloat", "dead")).toMatchObject([{ table: "public.worn", dead_rows: 225_000 }]);
  await plant("VACUUM ANALYZE worn");
  expect(await cases("bloat", "space")).toMatchObject([{ table: "public.worn" }]);
  expect(await cases("index_health", "bloated")).toMatchObject([{ index: "public.worn_index" }]);
});

test("vacuum", async () => {
  await plant(table("skipped", 30_000), "ALTER TABLE skipped SET (autovacuum_enabled = off, fillfactor = 50)");
  expect(await cases("vacuum", "kept up")).toMatchObject([{ table: "public.skipped", autovacuum_off: true }]);
  await plant("UPDATE pg_class SET relfrozenxid = (2 ^ 32 - 2140000000)::int8::text::xid WHERE relname = 'skipped'");
  const { severity, evidence } = await finding("vacuum", "Freezing");
  expect([severity, evidence.cases[0].name]).toEqual(["critical", "public.skipped"]);
  expect(evidence.cases[0].transactions_left).toBeLessThan(10_000_000);
});

test("locks, activity and waits, while a table is locked against everything", async () => {
  const [blocker, waiter] = [await server.session(), await server.session()];
  await blocker("SET idle_in_transaction_session_timeout = '20s'; BEGIN; LOCK fine, worn");
  const waiting = waiter("SELECT count(*) FROM fine");
  expect(await cases("locks", "waiting")).toMatchObject([{ pid: waiter.pid, blocked_by: [{ pid: blocker.pid }] }]);
  expect(await cases("waits", "waiting")).toContainEqual({ type: "Lock", event: "relation", sessions: 1 });
  expect((await cases("activity", "open. A long"))[0]).toMatchObject({
    pid: blocker.pid,
    state: "idle in transaction",
  });
  expect((await call("diagnose")).not_checked).toEqual([]);
  await blocker.end();
  await waiting;
  await waiter.end();
});

test("locks: a blocker is named if it is a prepared transaction, or a session of ours", async () => {
  const gids = Array.from({ length: 17 }, (_, at) => `idle ${at}`);
  for (const gid of gids) await server.sql(`BEGIN; LOCK worn IN SHARE MODE; PREPARE TRANSACTION '${gid}'`);
  await server.sql("BEGIN; DELETE FROM fine WHERE n = 1; PREPARE TRANSACTION 'guilty'");
  const [ours, waiter] = [await server.session(), await server.session()];
  let waiting = waiter("DELETE FROM fine WHERE n = 1");
  expect(await cases("locks", "waiting")).toMatchObject([{ blocked_by: [{ prepared_transaction: "guilty" }] }]);
  const listed = (await call("diagnose")).findings.find(({ summary }) => summary.includes("prepared transactions"));
  expect(listed.evidence.cases.map((each) => each.prepared_transaction)).toEqual([...gids, "guilty"]);
  for (const gid of [...gids, "guilty"]) await server.sql(`ROLLBACK PREPARED '${gid}'`);
  await waiting;

  await ours("SET application_name = 'mcp-redis'; BEGIN; LOCK fine");
  waiting = waiter("SELECT count(*) FROM fine");
  expect((await cases("locks", "waiting"))[0].blocked_by).toMatchObject([{ pid: ours.pid, application: "mcp-redis" }]);
  await ours.end();
  await waiting;
  await waiter.end();
});

test("activity: connections run out", async () => {
  const crowd = await Promise.all(Array.from({ length: 23 }, () => server.session()));
  expect((await finding("activity", "connections")).severity).toBe("warning");
  await Promise.all(crowd.map((each) => each.end()));
});

test("slow_queries", async () => {
  await plant("SELECT pg_stat_statements_reset()", "SELECT pg_sleep(0.15)", "SELECT pg_sleep(0.15)");
  const { severity, evidence } = await finding("slow_queries", "cost the most");
  expect([severity, evidence.cases[0].query]).toEqual(["warning", "SELECT pg_sleep($1)"]);
});

test("missing_indexes and cache", async () => {
  await plant(`SET max_parallel_workers_per_gather = 0; ${"SELECT FROM fine WHERE n = 5;".repeat(25)}`);
  expect(await cases("missing_indexes", "scanning")).toMatchObject([{ table: "public.fine" }]);
  expect((await cases("cache", "95%")).map(({ kind }) => kind)).toContain("tables");
});

test("log", async () => {
  await server.sql(`SELECT '${PASSWORD}'::int -- PANIC:  quoted`).catch(() => {});
  const { severity, evidence } = await finding("log", "errors");
  expect([severity, evidence.counts.PANIC]).toEqual(["warning", undefined]);
  expect(evidence.last.at(-1)).toContain('invalid input syntax for type integer: "***"');
});

test("index_health", async () => {
  await plant(
    table("twice", 60_000),
    `CREATE INDEX short ON twice (n); CREATE INDEX long ON twice (n, md5); CREATE INDEX other_order ON twice (md5, n);
     CREATE INDEX lower_a ON twice (lower(md5)); CREATE INDEX lower_again ON twice (lower(md5));
     CREATE INDEX upper_a ON twice (upper(md5)); CREATE INDEX part ON twice (n) WHERE n > 5;
     CREATE INDEX pattern ON twice (md5 text_pattern_ops); CREATE UNIQUE INDEX one ON twice (md5)`,
  );
  await server.sql("CREATE UNIQUE INDEX CONCURRENTLY broken ON twice ((n % 2))").catch(() => {});
  expect(await cases("index_health", "invalid")).toEqual([{ index: "public.broken", table: "public.twice" }]);
  const duplicates = (await cases("index_health", "duplicates")).map((each) => [each.index, each.covered_by]);
  expect(duplicates.sort()).toEqual([
    ["public.lower_again", "public.lower_a"],
    ["public.short", "public.long"],
  ]);
  expect((await cases("index_health", "never used")).map(({ index }) => index)).toContain("public.other_order");
});

test("sequences: serial, identity, descending, and a column narrower than its sequence", async () => {
  await plant(`
    CREATE SEQUENCE wide; CREATE SEQUENCE down AS smallint INCREMENT -1; CREATE SEQUENCE wheel MAXVALUE 10 CYCLE;
    CREATE TABLE counted (a serial, b smallint GENERATED ALWAYS AS IDENTITY, c int DEFAULT nextval('wide'), d bigserial);
    SELECT setval('counted_a_seq', 2100000000), setval('counted_b_seq', 31000), setval('wide', 2000000000),
      setval('down', -26000), setval('wheel', 10), setval('counted_d_seq', 2100000000)`);
  const { severity, evidence } = await finding("sequences", "running out");
  expect(severity).toBe("critical");
  expect(evidence.cases.map((each) => each.column ?? each.sequence)).toEqual(["a", "b", "c", "public.down"]);
});

test("constraints", async () => {
  await plant("ALTER TABLE twice ADD CONSTRAINT positive CHECK (n > 5) NOT VALID");
  expect(await cases("constraints", "not validated")).toMatchObject([
    { constraint: "positive", table: "public.twice" },
  ]);
});

const admin = startAdmin({ nodes: [server, replica], hostname: "node.invalid" });
const cluster = await server.product([...admin.flags, "--node-host-map", "node.invalid=127.0.0.1"]);

test("replication: too few synchronous standbys is critical", async () => {
  const critical = async (names) => {
    await server.sql(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
    await server.sql("SELECT pg_reload_conf()");
    const shown = () => call("execute_sql", { sql: "SHOW synchronous_standby_names" });
    await until(async () => (await shown()).rows[0][0] === names);
    return async () =>
      (await call("diagnose", { checks: ["replication"] })).findings.find(({ severity }) => severity === "critical");
  };
  for (const [names, standbys_needed, standbys_connected] of [
    ["gone", 1, 0],
    ["ANY 2 (walreceiver, gone)", 2, 1],
    ["2 (walreceiver, gone)", 2, 1],
  ]) {
    const look = await critical(names);
    await until(async () => (await look()).evidence.cases[0].standbys_connected === standbys_connected);
    expect((await look()).evidence.cases).toMatchObject([{ standbys_needed }]);
  }
  for (const names of ["FIRST 1 (gone, walreceiver)", "*", ""]) {
    const look = await critical(names);
    await until(async () => (await look()) === undefined, `no alarm for ${names}`);
  }
});

test("replication: WAL archiving that has no command, falls behind, fails and recovers", async () => {
  const archiving = await startPostgres({ config: ["archive_mode = on", "wal_init_zero = off"] });
  const product = await archiving.product();
  const useCommand = async (command) => {
    await archiving.sql(`ALTER SYSTEM SET archive_command = '${command}'`);
    await archiving.sql("SELECT pg_reload_conf()");
  };
  for (let n = 0; n < 10; n++) await archiving.sql(`CREATE TABLE t${n} (); SELECT pg_switch_wal()`);
  await finding("replication", "has no command", product.call);
  await finding("replication", "fallen behind", product.call);
  await useCommand("false");
  expect((await finding("replication", "archiving is failing", product.call)).severity).toBe("critical");
  await useCommand("true");
  await archiving.sql("CREATE TABLE last (); SELECT pg_switch_wal()");
  await until(async () => (await product.call("diagnose", { checks: ["replication"] })).passed.length === 1);
  archiving.stop();
});

test("replication, on the primary and directly on the replica", async () => {
  await replica.sql("SELECT pg_wal_replay_pause()");
  await plant("SELECT pg_create_physical_replication_slot('forgotten', true)", table("behind", 250_000));
  expect(await cases("replication", "slots")).toMatchObject([{ slot: "forgotten" }]);
  expect((await finding("replication", "follow")).severity).toBe("warning");
  const onReplica = await finding("replication", "not keeping up", cluster.call, { node: "west/p2" });
  expect(onReplica.evidence.cases[0].replay_paused).toBe(true);
});

test("all findings together are ranked and fit the reply, on either node", async () => {
  const got = await cluster.call("diagnose");
  const ranks = got.findings.map(({ severity }) => ["critical", "warning", "info"].indexOf(severity));
  expect(ranks).toEqual(ranks.toSorted());
  expect(got).toMatchObject({ statistics: { node: "east/p1" }, not_checked: [] });
  expect(got.degraded).toBeUndefined();
  const direct = await cluster.call("diagnose", { node: "p2" });
  expect(direct).toMatchObject({ statistics: { node: "west/p2", role: "replica" }, not_checked: [] });
});

test("a user with few rights is told what was not checked", async () => {
  await plant(`CREATE ROLE reader LOGIN PASSWORD '${PASSWORD}'`);
  const reader = await server.product([], server.url("postgres", "reader"));
  const got = await reader.call("diagnose");
  const unchecked = ["locks", "activity", "waits", "slow_queries", "log", "replication"];
  expect(got.not_checked.map(({ check }) => check)).toEqual(unchecked);
  expect(got.findings.map(({ check }) => check)).toContain("constraints");
});

test("read_node_log and get_top_queries go straight to a node", async () => {
  await replica.sql("SELECT 'only on the replica'::int").catch(() => {});
  const read = (args) => cluster.call("read_node_log", args);
  await until(async () => (await read({ node: "west/p2", pattern: "(?i)error.*ONLY ON" })).lines.length === 1);
  expect(await read({ pattern: "only on" })).toMatchObject({ node: "east/p1", lines: [] });
  expect((await read({ pattern: "(" })).code).toBe("invalid_arguments");

  await server.sql("DO $$ BEGIN FOR n IN 1..900 LOOP RAISE LOG 'line % größer', n; END LOOP; END $$");
  const tail = await until(async () => {
    const got = await read({ pattern: "^.{20,40} LOG: " });
    return got.lines.at(-1).includes("line 900") && got;
  });
  expect(tail.degraded).toBeUndefined();
  expect((await read({})).omitted).toBeGreaterThan(0);
  expect((await read({ max_bytes: 400 })).lines.every((line) => /^\d{4}-/.test(line))).toBe(true);

  await replica.sql("SELECT pg_sleep(0.05), 'replica'");
  const top = await cluster.call("get_top_queries", { node: "west/p2", sort_by: "mean_time" });
  expect(top.pg_stat_statements.map(({ query }) => query)).toContain("SELECT pg_sleep($1), $2");
  expect(top.gateway).toHaveLength(2);
});

test("cluster_status reads the history of primaries, and the user's rights", async () => {
  await plant(`CREATE SCHEMA multigres;
    CREATE TABLE multigres.rule_history (coordinator_term int8, leader_subterm int8, event_type text, leader_id text,
      reason text, created_at timestamptz DEFAULT now());
    INSERT INTO multigres.rule_history VALUES (2, 0, 'promotion', 'west_p2', 'start'), (3, 0, 'promotion', 'east_p1',
      'failover'), (3, 1, 'replication_config', 'east_p1', 'joined')`);
  expect(await cluster.call("cluster_status", { history_limit: 1 })).toMatchObject({
    primary_changes: [{ term: 3, leader: "east_p1", reason: "failover" }],
    user: { name: "postgres", superuser: true },
    not_checked: [],
  });
  expect((await cluster.call("diagnose", { node: "west_p2", checks: ["cache"] })).statistics.node).toBe("west/p2");
});
