import { describe, expect, test } from "bun:test";
import { confirmed } from "../../../support/postgres.ts";
import { ADMIN_TOKEN, adminError, deadDatabase, SHARD, startAdmin } from "../../../support/postgres-admin.ts";
import { connect } from "../../../support/product.ts";

const database = ["--engines", "postgres", "--database-url", deadDatabase()];

async function cluster(options = {}) {
  const admin = startAdmin(options);
  return { admin, ...(await connect([...database, ...admin.flags, "--access-mode", "unrestricted"])) };
}

test("cluster_status shows the topology, and what is down", async () => {
  const { admin, call } = await cluster();
  const got = await call("cluster_status");
  expect(got).toMatchObject({ cells: ["east", "west"], gateways: [{ name: "east/g1" }], orchestrators: [] });
  expect(got.shards).toMatchObject([
    {
      shard: "postgres/default/0-inf",
      term: 3,
      primary: { node: "east/p1", serving: "serving", lsn: "1/100" },
      replicas: [{ node: "west/p2", postgres: "standby", lag_bytes: 512, lag_ms: 4.2 }],
    },
  ]);
  expect(got.not_checked.map(({ part }) => part).sort()).toEqual(["primary_changes", "user"]);
  expect(JSON.stringify(got)).not.toContain("replication-secret");

  const { poolers } = admin.handlers.GetPoolers();
  poolers[1].routingState = { role: "ROUTING_ROLE_PRIMARY", rule: { coordinatorTerm: "10" } };
  admin.handlers.GetPoolers = () => ({ poolers });
  admin.handlers.GetPoolerStatus = ({ poolerId }) => (poolerId.name === "p1" ? adminError("unavailable", "down") : {});
  expect((await call("cluster_status")).shards[0]).toMatchObject({
    primary: { node: "west/p2", postgres: "not running" },
    replicas: [{ error: expect.stringContaining("down") }],
  });
});

test("gateway statistics are ranked by time, even with the database down", async () => {
  const { call } = await cluster();
  const got = await call("get_top_queries", { limit: 1 });
  expect(got.gateway).toMatchObject([{ query: "SELECT * FROM orders", calls: 4, total_ms: 8_000 }]);
  expect(got.not_checked).toMatchObject([{ source: "pg_stat_statements" }]);
});

describe("backups", () => {
  test("are listed, created, followed, verified and expired", async () => {
    const { admin, call } = await cluster();
    expect(await call("list_backups", { limit: 1 })).toMatchObject({ total: 2, backups: [{ type: "incremental" }] });
    expect((await call("create_backup", { type: "weekly" })).code).toBe("invalid_arguments");
    const { job_id } = await confirmed(call, "create_backup", { type: "full" });
    expect(admin.got("Backup")).toEqual([{ ...SHARD, type: "full", forcePrimary: false }]);
    expect((await call("get_backup_job_status", { job_id })).status).toBe("completed");
    expect((await call("get_backup_job_status", { job_id: "other" })).admin_code).toBe("not_found");
    expect((await call("verify_backups")).duration_ms).toBe(1_250);
    expect((await call("expire_backups")).preview.backups).toHaveLength(2);
    expect(admin.got("ExpireBackups")).toEqual([]);
    expect((await confirmed(call, "expire_backups", {})).expired).toHaveLength(2);
    expect((await confirmed(call, "expire_backups", {})).expired).toEqual([]);
  });

  /** Each letter is a backup, oldest first: full, differential or incremental. */
  function repository(letters) {
    let full;
    return [...letters].map((letter, at) => {
      const own = `202603${10 + at}-101500${letter}`;
      if (letter === "F") full = own;
      const type = { F: "full", D: "diff", I: "incr" }[letter];
      return { backupId: letter === "F" ? own : `${full}_${own}`, type, status: "BACKUP_STATUS_COMPLETE" };
    });
  }

  test("that a new one makes pgBackRest delete are named in its preview", async () => {
    const { admin, call } = await cluster();
    for (const [letters, type, gone] of [
      ["FDI", "differential", [1, 2]],
      ["FIDII", "full", [2, 3, 4]],
      ["FDI", "incremental", []],
      ["FI", "differential", []],
      ["", "differential", []],
      ["FIFFFFFF", "differential", []],
      ["FIFFFFFFID", "full", [0, 1, 9]],
    ]) {
      const backups = repository(letters);
      admin.handlers.GetBackups = () => ({ backups });
      const { deletes, warning } = (await call("create_backup", { type })).preview;
      expect([letters, deletes.map(({ backup_id }) => backup_id).sort(), Boolean(warning)]).toEqual([
        letters,
        gone.map((at) => backups[at].backupId),
        gone.length > 0,
      ]);
    }
  });

  test("are not started if that would now delete one that the preview did not name", async () => {
    const { admin, call } = await cluster();
    const { confirmation_token } = await call("create_backup", { type: "full" });
    admin.handlers.GetBackups = () => ({ backups: repository("FD") });
    const again = await call("create_backup", { type: "full", confirmation_token });
    expect(again).toMatchObject({ code: "confirmation_required", preview: { deletes: [{ type: "differential" }] } });
    expect(admin.got("Backup")).toEqual([]);
    admin.handlers.GetBackups = () => adminError("not_found", "no replica");
    expect((await confirmed(call, "create_backup", { type: "full", force_primary: true })).job_id).toBe("job-1");
  });

  test("need exactly one shard", async () => {
    const { admin, call } = await cluster();
    const { poolers } = admin.handlers.GetPoolers();
    poolers[1].shardKey = { ...SHARD, database: "other" };
    admin.handlers.GetPoolers = () => ({ poolers });
    expect((await call("list_backups")).error).toContain("other/default/0-inf");
    expect((await call("list_backups", { database: "none" })).code).toBe("invalid_arguments");
    expect((await call("list_backups", { database: "other" })).shard).toBe("other/default/0-inf");
  });

  test("are verified one run at a time", async () => {
    const { admin, call } = await cluster();
    admin.handlers.VerifyBackups = () => Bun.sleep(300).then(() => adminError("internal", "checksum invalid"));
    const both = await Promise.all([call("verify_backups"), call("verify_backups")]);
    expect(both.map(({ code }) => code).sort()).toEqual(["conflict", "server_error"]);
    expect((await call("verify_backups")).error).toContain("checksum invalid");
  });
});

describe("switch_primary", () => {
  const args = { reason: "maintenance" };

  test.each(["shardKey", "shardRef"])("reports the new primary, where the field is %s", async (shardField) => {
    const { admin, call } = await cluster({ shardField });
    expect((await call("switch_primary", { reason: " " })).code).toBe("invalid_arguments");
    const got = await confirmed(call, "switch_primary", args);
    expect(got).toMatchObject({ old_primary: "east/p1", new_primary: "west/p2", new_term: 4, switched: true });
    expect(admin.got("SwitchPrimary")).toEqual([{ [shardField]: SHARD, ...args }]);
  });

  test("is sent once, whether the same node wins, nobody does, or no answer comes", async () => {
    const { admin, call } = await cluster();
    Object.assign(admin.state, { winner: 0, electionMs: 0 });
    expect(await confirmed(call, "switch_primary", args)).toMatchObject({ new_primary: "east/p1", switched: false });
    admin.state.electionMs = 60_000;
    expect((await confirmed(call, "switch_primary", { ...args, wait_seconds: 0 })).new_primary).toBeNull();
    admin.handlers.SwitchPrimary = () => adminError("failed_precondition", "no standby");
    expect((await confirmed(call, "switch_primary", args)).code).toBe("server_error");
    admin.handlers.SwitchPrimary = () => new Response("<html>Bad gateway</html>", { status: 502 });
    expect((await confirmed(call, "switch_primary", args)).code).toBe("outcome_unknown");
    admin.handlers.SwitchPrimary = () => new Promise(admin.stop).then(() => Bun.sleep(100));
    expect((await confirmed(call, "switch_primary", args)).code).toBe("outcome_unknown");
    expect(admin.got("SwitchPrimary")).toHaveLength(5);
  });

  test("is refused, with the replicas' state, when nobody could take over", async () => {
    const { admin, call } = await cluster();
    const { confirmation_token } = await call("switch_primary", args);
    const healthy = admin.handlers.GetPoolerStatus;
    const demanding = (request) => {
      const answer = healthy(request);
      answer.consensusStatus.currentPosition.position.decision.durabilityPolicy = { requiredCount: 3 };
      return answer;
    };
    for (const [replica, state] of [
      [() => ({}), { postgres: "not running" }],
      [() => ({ status: { postgresRunning: true } }), { ready: false }],
      [() => adminError("unavailable", "down"), { error: expect.stringContaining("down") }],
    ]) {
      admin.handlers.GetPoolerStatus = (request) => (request.poolerId.name === "p2" ? replica() : healthy(request));
      expect(await call("switch_primary", args)).toMatchObject({ code: "refused", replicas: [state] });
    }
    expect((await call("switch_primary", { ...args, confirmation_token })).code).toBe("refused");
    admin.handlers.GetPoolerStatus = demanding;
    expect((await call("switch_primary", args)).error).toContain("needs 3 nodes");
    expect(admin.got("SwitchPrimary")).toEqual([]);
  });

  test("is not sent if the primary has changed since the preview", async () => {
    const { admin, call } = await cluster();
    const { confirmation_token } = await call("switch_primary", args);
    admin.state.primary = 1;
    expect((await call("switch_primary", { ...args, confirmation_token })).code).toBe("conflict");
    expect(admin.got("SwitchPrimary")).toEqual([]);
  });
});

test("set_postgres_restarts needs a named node", async () => {
  const { admin, call } = await cluster();
  expect((await call("set_postgres_restarts", { node: "primary", enabled: false })).code).toBe("invalid_arguments");
  expect((await confirmed(call, "set_postgres_restarts", { node: "p2", enabled: false })).node).toBe("west/p2");
  expect(admin.got("SetPostgresRestartsEnabled")).toEqual([{ poolerId: { cell: "west", name: "p2" }, enabled: false }]);
});

test("the admin address and token are in no result and no log line", async () => {
  const { admin, call, stderr } = await cluster();
  const { host } = new URL(admin.url);
  const leak = `${admin.url} ${host} ${ADMIN_TOKEN} dead-Secret-99`;
  admin.handlers.VerifyBackups = () => ({ rawOutput: leak });
  admin.handlers.GetBackups = () => Response.json({ code: 13, message: leak }, { status: 500 });
  const results = [await call("verify_backups"), await call("list_backups")];
  admin.stop();
  results.push(await call("cluster_status"));
  expect(results).toMatchObject([{ output: "*** *** *** ***" }, { admin_code: "internal" }, { code: "unavailable" }]);
  for (const secret of leak.split(" ")) expect(JSON.stringify(results) + stderr()).not.toContain(secret);
});

test("a refused token says which setting to fix", async () => {
  const { call } = await connect([...database, "--admin-url", startAdmin().url]);
  expect((await call("cluster_status")).hint).toContain("admin-token");
});

test("an answer that is not multiadmin's is named by its status, and a huge one is refused", async () => {
  const { admin, call } = await cluster();
  admin.handlers.GetBackups = () => new Response("Bad gateway", { status: 502 });
  const { error, hint } = await call("list_backups");
  expect(error).toContain("HTTP 502");
  expect(hint).not.toContain("service-map");
  admin.handlers.GetBackups = admin.handlers.Backup = () => new Response(Buffer.alloc(34_000_000, " "));
  expect((await call("list_backups")).error).toContain("larger than 32 MB");
  expect((await confirmed(call, "create_backup", { type: "full" })).code).toBe("outcome_unknown");
});
