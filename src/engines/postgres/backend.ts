import type { Environment } from "../../config/resolve.ts";
import type { Backend } from "../../core/engine.ts";
import { refused } from "../../core/failure.ts";
import type { Log } from "../../core/log.ts";
import { mapStrings } from "../../core/map-strings.ts";
import { replyRoom } from "../../core/reply-budget.ts";
import type { Channel, Reply } from "../../core/tool.ts";
import type { Masks } from "../../core/values/masks.ts";
import { switchPrimary } from "./cluster/switch.ts";
import type { Address, Executed, Postgres, ReadOp, WriteOp } from "./dialect.ts";
import { hasAdmin } from "./dialect.ts";
import { createAdmin } from "./driver/admin.ts";
import { checkNames } from "./driver/function-names.ts";
import { type ConnectionPool, openPool } from "./driver/pool.ts";
import { runFixed, runPlans } from "./driver/reads.ts";
import { type Fetch, fetchRows } from "./driver/rows.ts";
import { withCatalogFirst } from "./driver/search-path.ts";
import { inTransaction, type Transaction, type TransactionOptions } from "./driver/transaction.ts";
import { inspectRead, inspectWrite } from "./guard/inspect.ts";
import { readLogin } from "./login.ts";
import { maskPasswords, SHOWS_PASSWORDS } from "./passwords.ts";
import { hideSecrets } from "./secrets.ts";

export function openBackend({ settings }: Environment, log: Log): Backend<Postgres> {
  const login = readLogin(settings);
  const mask = hideSecrets(settings, login, log);
  const timeoutMs = settings["postgres.sql-timeout"];
  const maxBytes = replyRoom(settings);
  const reads = openPool(login, "read");
  const writes = openPool(login, "write");
  const nodes = new Map<string, ConnectionPool>();
  const admin = createAdmin(settings);
  /** Read once, so that a name means the same on old and new connections, whatever happens to the role meanwhile. */
  let rolePath: string | undefined;

  async function onRolePath(signal: AbortSignal): Promise<TransactionOptions> {
    if (rolePath === undefined) {
      const found = await inTransaction(reads, { timeoutMs, signal }, async (tx) => tx.sessionPath);
      rolePath ??= withCatalogFirst(found);
    }
    return { timeoutMs, signal, searchPath: rolePath };
  }

  function connectionsTo({ host, port }: Address): ConnectionPool {
    const pairs = settings["postgres.node-host-map"].map((pair) => pair.split(/\s*=\s*/));
    const reachable = pairs.find(([reported]) => reported === host)?.[1] ?? host;
    const name = `${reachable}:${port}`;
    if (!nodes.has(name)) nodes.set(name, openPool({ ...login, host: reachable, port }, "read"));
    return nodes.get(name) as ConnectionPool;
  }

  async function execute(tx: Transaction, sql: string, mode: Fetch["mode"], masks?: Masks): Promise<Executed> {
    const maskCell = SHOWS_PASSWORDS.test(sql) ? (cell: string) => mask(maskPasswords(cell)) : mask;
    return { ...(await fetchRows(tx.client, sql, { maxBytes, mask: maskCell, masks, mode })), settings: tx.settings };
  }

  function redact(text: string, member: string): string {
    return log.redact(member === "query" || member === "normalizedSql" ? maskPasswords(text) : text);
  }

  async function askAdmin(operation: string, request: Reply, signal: AbortSignal, isWrite = false): Promise<Reply> {
    return mapStrings(await admin(operation, request, signal, isWrite), redact);
  }

  async function read(
    { op, statements: checked }: Postgres["checkedRead"],
    { signal }: Channel,
  ): Promise<Postgres["answers"][ReadOp["kind"]]> {
    if (op.kind === "select" && checked[0]) {
      const { sql, names, fewRows } = checked[0];
      return inTransaction(reads, await onRolePath(signal), async (tx) => {
        await checkNames(tx.client, [names]);
        return execute(tx, sql, fewRows ? "all" : "pages", op.masks);
      });
    }
    if (op.kind === "plan") {
      return mapStrings(
        await inTransaction(reads, await onRolePath(signal), (tx) => runPlans(tx, op, checked)),
        log.redact,
      );
    }
    if (op.kind === "fixed") {
      // With pg_catalog alone on the path, nobody's overload can stand in for a function of ours.
      const own = op.ownPath ? await onRolePath(signal) : { timeoutMs, signal, searchPath: "pg_catalog" };
      const connections = op.node ? connectionsTo(op.node) : reads;
      return mapStrings(
        await inTransaction(connections, { ...own, isOwn: true }, (tx) => runFixed(tx, op.query, op.values)),
        redact,
      );
    }
    if (op.kind === "admin") return askAdmin(op.operation, op.request, signal);
    throw refused("This operation has not passed the guard as a read.");
  }

  async function write(op: WriteOp, channel: Channel): Promise<Postgres["written"]> {
    const { signal } = channel;
    if (op.kind === "write") {
      return inTransaction(writes, { ...(await onRolePath(signal)), commit: true }, (tx) =>
        execute(tx, op.sql, "drain", op.masks),
      );
    }
    if (op.kind === "admin") return askAdmin(op.operation, op.request, signal, true);
    return switchPrimary(
      (name, request = {}) => askAdmin(name, request, signal, name === "SwitchPrimary"),
      op,
      channel,
    );
  }

  return {
    scope: () => ({ db: login.database }),
    checkRead: (op) => inspectRead(op, settings),
    checkWrite: (op) => inspectWrite(op, settings),
    read,
    write: async ({ op }, terms) => ({ answer: await write(op, terms) }),
    describe: () => ({
      target: reads.address,
      database: login.database,
      user: login.user,
      access_mode: settings["postgres.access-mode"],
      cluster_tools: hasAdmin({ settings }),
    }),
    async close() {
      await Promise.all([reads, writes, ...nodes.values()].map((connections) => connections.close()));
    },
  };
}
