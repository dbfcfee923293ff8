import { afterAll, describe, expect, test } from "bun:test";
import { PASSWORD, startPostgres } from "../../../support/postgres.ts";
import { shop, WORKLOADS } from "../../../support/postgres-workloads.ts";

const RECORDED = [
  "SELECT sum(CASE WHEN status = 'paid' THEN 1 ELSE 0 END), 'é', avg(CASE status WHEN 'a' THEN 0.5 END) FROM orders",
  "SELECT 'größe', 10 - 3, 2 * (4 + 5) FROM orders WHERE id = 7 - 1",
  "SELECT bool_or(CASE WHEN id > 5 THEN true ELSE false END) FROM orders",
  "SELECT * FROM orders WHERE id = ANY (ARRAY[1, 2, 3]) AND created_at::date - 7 > '2025-01-01'",
  "SELECT sum(one), sum(1) FROM (SELECT 1 AS one, 'x' AS other FROM orders) o",
  "SELECT * FROM generate_series(1, 10) n JOIN orders ON id = n",
  "SELECT * FROM orders JOIN (VALUES (1), (2)) v(n) ON id = n",
  "SELECT round(total / 100.0, 2), greatest(1, 2) + id, to_char(5, '999') FROM orders WHERE id = 1",
  "SELECT * FROM items WHERE order_id = 1 ORDER BY quantity FOR UPDATE SKIP LOCKED LIMIT 1",
  "UPDATE items SET quantity = CASE WHEN quantity > 5 THEN 1 ELSE 2 END WHERE order_id = 3 RETURNING quantity",
  "UPDATE items i SET quantity = (SELECT 1 FROM orders WHERE id = 2) FROM orders o WHERE o.id = i.order_id AND o.id = 4",
  "WITH old AS (SELECT 5 AS id) DELETE FROM items USING old WHERE order_id IS NOT DISTINCT FROM old.id",
];

const server = await startPostgres({ config: ["autovacuum = off", "max_parallel_workers_per_gather = 0"] });
await server.sql(shop(0.5));
await server.sql(`
  CREATE SCHEMA "Odd"; CREATE TABLE "Odd"."My Events" ("userId" int, "order" int, body json, day date) PARTITION BY RANGE (day);
  CREATE TABLE early PARTITION OF "Odd"."My Events" FOR VALUES FROM (MINVALUE) TO ('2025-02-01');
  CREATE TABLE late PARTITION OF "Odd"."My Events" DEFAULT;
  INSERT INTO "Odd"."My Events" SELECT n, n % 999, json_build_object('k', n), date '2025-01-01' + n % 60
    FROM generate_series(1, 40000) n;
  CREATE TABLE notes AS SELECT body FROM "Odd"."My Events";
  CREATE VIEW paid AS SELECT customer_id AS buyer, total FROM orders WHERE status = 'paid'`);
await server.sql("VACUUM ANALYZE");
const { call } = await server.product();
afterAll(server.stop);

const advice = async (queries, more = {}) => {
  const got = await call("analyze_query_indexes", { queries, ...more });
  return got.recommendations?.map(({ statement }) => statement) ?? got;
};

describe("explain_query", () => {
  const sql = "SELECT * FROM orders WHERE customer_id = $1";
  const hypothetical_indexes = [{ table: "orders", columns: ["customer_id"] }];

  test("plans, and with analyze runs", async () => {
    expect((await call("explain_query", { sql: "TABLE orders;" })).total_cost).toBeGreaterThan(1_000);
    expect((await call("explain_query", { sql: "SELECT 1", analyze: true })).plan).toContain("actual time");
    expect((await call("explain_query", { sql, analyze: true })).code).toBe("invalid_arguments");
    const both = { sql: "SELECT 1", analyze: true, hypothetical_indexes };
    expect((await call("explain_query", both)).code).toBe("invalid_arguments");
  });

  test("gives the generic plan for $n, with and without a hypothetical index", async () => {
    const got = await call("explain_query", { sql, hypothetical_indexes });
    expect(got.plan).toContain("customer_id = $1");
    expect(got.hypothetical_indexes[0].used).toBe(true);
    expect(got.total_cost).toBeLessThan(got.cost_without_indexes / 20);
    const partitioned = await call("explain_query", { sql: `SELECT * FROM "Odd"."My Events" WHERE day = $1` });
    expect(partitioned.plan).toContain("Seq Scan on late");
  });

  test("takes exact names and expressions in an index, and nothing else", async () => {
    const index = (table, column) =>
      call("explain_query", {
        sql: `SELECT * FROM customers, "Odd"."My Events" WHERE "userId" = 1 AND lower(email) = 'a'`,
        hypothetical_indexes: [{ table, columns: [column] }],
      });
    expect((await index("Odd.My Events", "userId")).hypothetical_indexes[0].used).toBe(true);
    expect((await index('"Odd"."My Events"', "order")).hypothetical_indexes[0].used).toBe(false);
    expect((await index("customers", "lower(email)")).hypothetical_indexes[0].used).toBe(true);
    expect((await index("customers", "(id)); DROP TABLE items; --")).code).toBe("refused");
    expect((await index("customers", "pg_read_file(email)")).code).toBe("refused");
    expect((await index("customers (id); DROP TABLE items; --", "id")).sqlstate).toBe("42P01");
  });

  test("leaves nothing on its connection, even after an error", async () => {
    const one = await server.product(["--postgres-allow-functions", "hypopg"]);
    const left =
      "SELECT pg_backend_pid(), (SELECT count(*) FROM hypopg()), (SELECT count(*) FROM pg_prepared_statements)";
    const { rows } = await one.call("execute_sql", { sql: left });
    for (const query of [sql, "SELECT nothing FROM orders", "SELECT $1::int, 1 / 0"]) {
      await one.call("explain_query", { sql: query, hypothetical_indexes });
      expect((await one.call("execute_sql", { sql: left })).rows).toEqual([[rows[0][0], "0", "0"]]);
    }
  });
});

describe("the advisor", () => {
  /** Blocks that a query touches. Unlike its time, this does not depend on the machine's load. */
  async function blocks(query) {
    const [{ Plan }] = (await server.sql(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${query}`))[0]["QUERY PLAN"];
    return Plan["Shared Hit Blocks"] + Plan["Shared Read Blocks"];
  }

  test.each(Object.entries(WORKLOADS))("%s: once created, the indexes cut each query's work", async (_, queries) => {
    const statements = await advice(queries);
    expect(statements.length).toBeWithin(1, 5);
    const before = [];
    for (const query of queries) before.push(await blocks(query));
    await server.sql(`BEGIN; ${statements.join(";")}`);
    try {
      for (const [at, query] of queries.entries()) expect(await blocks(query)).toBeLessThan(before[at] / 5);
    } finally {
      await server.sql("ROLLBACK");
    }
  });

  test("sees through views, partitions, quoted names and casts", async () => {
    expect(await advice(["SELECT * FROM paid WHERE buyer = 7"])).toEqual([
      expect.stringContaining("orders (customer_id"),
    ]);
    const events = (where) => advice([`SELECT * FROM "Odd"."My Events" e WHERE ${where}`]);
    expect(await events(`e."userId" IN (1, 2)`)).toEqual(['CREATE INDEX ON "Odd"."My Events" ("userId")']);
    const inJson = await advice(["SELECT * FROM notes WHERE body ->> 'k' = '5'"]);
    expect(inJson).toEqual(["CREATE INDEX ON public.notes ((body ->> 'k'::text))"]);
    expect(await advice(["SELECT 1 FROM customers WHERE name = $1"])).toEqual([
      "CREATE INDEX ON public.customers (name)",
    ]);
    expect(await advice(["SELECT max(total) FROM orders"])).toEqual(["CREATE INDEX ON public.orders (total)"]);
  });

  test("advises nothing that is there, useless, impossible or too large", async () => {
    expect(
      await advice(["SELECT * FROM orders WHERE id = 5", "SELECT * FROM orders WHERE total >= 0", "SELECT 1"]),
    ).toEqual([]);
    expect(await advice(["SELECT * FROM orders WHERE created_at::date = '2025-02-02'"])).toEqual([]);
    expect(await advice(["SELECT * FROM items WHERE product_id = 7"], { max_index_size_mb: 1 })).toEqual([]);
    expect((await advice(Array(11).fill("SELECT 1"))).code).toBe("invalid_arguments");
    const partly = await call("analyze_query_indexes", { queries: ["TABLE nothing", "SELECT 1"] });
    expect(partly.skipped[0].reason).toContain("does not exist");
  });

  test("one index serves queries that share its first column", async () => {
    const queries = [
      "SELECT * FROM orders WHERE customer_id = 1",
      "SELECT * FROM orders WHERE customer_id = 1 AND store_id = 2",
    ];
    expect(await advice(queries)).toHaveLength(1);
  });

  test("finds the workload in pg_stat_statements, and changes nothing", async () => {
    await server.sql("SELECT pg_stat_statements_reset()");
    expect((await call("analyze_workload_indexes")).next).toContain("analyze_query_indexes");
    for (let n = 0; n < 6; n++) {
      await server.sql(`/* app */ SELECT count(1), max(extract(year FROM created_at)) FROM orders
        WHERE customer_id = ${n} AND created_at > now() - interval '900 days' AND total > 0.5`);
      await server.sql(`UPDATE items SET quantity = 9 WHERE order_id = ${n}`);
      await server.sql(`PREPARE page${n} (int) AS SELECT * FROM customers ORDER BY phone LIMIT 10 OFFSET $1`);
      await server.sql(`EXECUTE page${n} (${n})`);
    }
    const before = await server.sql("SELECT (SELECT count(*) FROM pg_index), sum(quantity) FROM items");
    const got = await call("analyze_workload_indexes");
    expect(got.skipped).toEqual([]);
    expect(got.recommendations.map(({ statement }) => statement).sort()).toEqual([
      "CREATE INDEX ON public.customers (phone)",
      "CREATE INDEX ON public.items (order_id)",
      expect.stringContaining("public.orders (customer_id"),
    ]);
    expect(await server.sql("SELECT (SELECT count(*) FROM pg_index), sum(quantity) FROM items")).toEqual(before);
  });
});

test("recorded statements that have lost their types and bounds are still understood", async () => {
  await server.sql("SELECT pg_stat_statements_reset()");
  for (let n = 0; n < 5; n++) {
    await server.sql(`SELECT * FROM orders WHERE created_at > '2025-12-30';
      SELECT * FROM orders o WHERE o.total > 1;
      SELECT concat('a', status), jsonb_build_object('id', id) FROM orders WHERE customer_id = 5 AND created_at > current_date - 9000;
      SELECT date_trunc('day', created_at), count(*) FROM orders WHERE customer_id = 5 GROUP BY date_trunc('day', created_at)`);
  }
  const { skipped, recommendations } = await call("analyze_workload_indexes");
  expect(skipped).toEqual([]);
  const firstColumns = recommendations.map(({ statement }) => /\((\w+)/.exec(statement)[1]);
  expect(firstColumns.sort()).toEqual(["created_at", "customer_id"]);
});

test("any statement is planned from its recorded text, also for a role that only reads, and none is run", async () => {
  await server.sql(`CREATE ROLE reader LOGIN PASSWORD '${PASSWORD}' IN ROLE pg_read_all_data, pg_monitor;
    SELECT pg_stat_statements_reset()`);
  for (const sql of RECORDED) await server.sql(`BEGIN; ${sql}; ROLLBACK`);
  const recorded = await server.sql("SELECT query FROM pg_stat_statements WHERE query LIKE '%$1%'");
  expect(recorded).toHaveLength(RECORDED.length);
  const state = () => server.sql("SELECT sum(xmax::text::int8), count(*) FROM items");
  const before = await state();
  const reader = await server.product([], server.url("postgres", "reader"));
  for (const caller of [call, reader.call]) {
    for (const { query } of recorded) {
      expect([query, (await caller("explain_query", { sql: query })).error]).toEqual([query, undefined]);
      expect([query, (await caller("analyze_query_indexes", { queries: [query] })).error]).toEqual([query, undefined]);
    }
    const queries = ["UPDATE items SET quantity = quantity + 1 WHERE order_id = 5"];
    const { recommendations } = await caller("analyze_query_indexes", { queries });
    expect(recommendations).toMatchObject([{ statement: "CREATE INDEX ON public.items (order_id)" }]);
  }
  expect(await state()).toEqual(before);
  expect((await call("explain_query", { sql: "SELECT lower($1, $2, $3)" })).error).toContain("lower(unknown, unknown");
});

describe("get_top_queries", () => {
  test("ranks in each way, without the product's own statements", async () => {
    await server.sql("SELECT pg_stat_statements_reset()");
    await server.sql("SELECT pg_sleep(0.2)");
    for (let n = 0; n < 8; n++) await server.sql("SELECT pg_sleep(0.08), 1");
    await call("diagnose");
    await call("explain_query", { sql: "SELECT $1::int" });
    const top = async (sort_by) => (await call("get_top_queries", { sort_by, limit: 100 })).pg_stat_statements;
    expect((await top("mean_time"))[0]).toMatchObject({ query: "SELECT pg_sleep($1)", calls: 1 });
    expect((await top("resources"))[0].calls).toBe(8);
    expect((await top("total_time")).filter(({ query }) => !/pg_sleep|_reset/.test(query))).toEqual([]);
  });

  test("one long statement does not push out the others", async () => {
    await server.sql(`SELECT pg_sleep(0.3) /* ${"x".repeat(60_000)} */, 1, 2`);
    const got = await call("get_top_queries", { sort_by: "mean_time" });
    expect(got.pg_stat_statements[0].value_truncated).toBe(true);
    expect(got.pg_stat_statements[1].query).toBe("SELECT pg_sleep($1)");
    expect(got.degraded).toBeUndefined();
  });
});

test("a missing extension gets a message that says how to add it, and any schema will do for one", async () => {
  await server.sql("CREATE DATABASE bare");
  const bare = await server.product([], server.url("bare"));
  expect((await bare.call("get_top_queries")).error).toMatch(
    /shared_preload_libraries.*CREATE EXTENSION pg_stat_statements/,
  );
  expect((await bare.call("analyze_query_indexes", { queries: ["SELECT 1"] })).error).toContain(
    "CREATE EXTENSION hypopg",
  );
  const sql = await server.session("bare");
  await sql(`CREATE SCHEMA "Ext s"; CREATE EXTENSION hypopg SCHEMA "Ext s"; CREATE TABLE t (a int);
    CREATE EXTENSION pg_stat_statements SCHEMA "Ext s"`);
  const hypothetical_indexes = [{ table: "t", columns: ["a"] }];
  expect((await bare.call("explain_query", { sql: "TABLE t", hypothetical_indexes })).ok).toBe(true);
  expect((await bare.call("analyze_workload_indexes")).ok).toBe(true);
});
