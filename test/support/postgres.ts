import { appendFileSync, chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "pg";
import { aptInstall } from "./install.ts";
import { atExit, freePort, mustRun, startProcess, tempFolder, until } from "./process.ts";
import { connect } from "./product.ts";

export const PASSWORD = "pg-Secret-4711";
const isRoot = process.getuid?.() === 0;
/** Postgres refuses to run as root. */
const AS_OWNER = isRoot ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] : [];

/** Installs Debian's PostgreSQL with hypopg, and gives the folder of its programs. */
function debianPostgres() {
  aptInstall("postgresql");
  const version = Math.max(...readdirSync("/usr/lib/postgresql").map(Number));
  aptInstall(`postgresql-${version}-hypopg`);
  return `/usr/lib/postgresql/${version}/bin`;
}

/** PostgreSQL 17, which Multigres runs, without hypopg. It is not kept in the home folder, which `nobody` cannot enter. */
export function postgres17() {
  const folder = tempFolder("postgres17");
  chmodSync(folder, 0o755);
  mustRun(["micromamba", "create", "-y", "-q", "-p", join(folder, "env"), "-c", "conda-forge", "postgresql=17"]);
  return join(folder, "env/bin");
}

function ownedFolder() {
  const folder = tempFolder("postgres");
  if (isRoot) mustRun(["chown", "nobody", folder]);
  return folder;
}

async function serve(programs, folder, config) {
  const data = join(folder, "data");
  const port = await freePort();
  appendFileSync(join(data, "postgresql.conf"), `${[`port = ${port}`, ...config].join("\n")}\n`);
  const child = startProcess([...AS_OWNER, join(programs, "postgres"), "-D", data], { cwd: folder });
  /** An immediate shutdown, which unlike a kill also ends the backends and frees shared memory. */
  function stop() {
    child.kill("SIGQUIT");
    for (let waits = 0; waits < 300 && existsSync(join(data, "postmaster.pid")); waits++) Bun.sleepSync(10);
  }
  atExit(stop);

  const url = (database = "postgres", user = "postgres", via = port) =>
    `postgres://${user}:${PASSWORD}@127.0.0.1:${via}/${database}`;
  /** A plain client for setting up and looking, which is not the product's driver. */
  async function session(database = "postgres", via = port) {
    const client = new Client({ connectionString: url(database, "postgres", via) }).on("error", () => {});
    await client.connect();
    /** The rows of the last statement. */
    const sql = async (text, values = undefined) => [await client.query(text, values)].flat().at(-1).rows;
    return Object.assign(sql, { pid: client.processID, end: () => client.end() });
  }
  // A login that comes too early would leave a FATAL in the log.
  await until(() => /^ready/m.test(readFileSync(join(data, "postmaster.pid"), "utf8")), `Postgres on port ${port}`);
  const sql = await session();
  return {
    programs,
    port,
    data,
    url,
    sql,
    session,
    stop,
    log: () => readFileSync(join(data, "log/postgresql.log"), "utf8"),
    /** The product, connected to this server as its superuser. */
    product: (flags = [], address = url(), options = {}) =>
      connect(["--engines", "postgres", "--database-url", address, ...flags], options),
  };
}

/** Starts a real PostgreSQL on a free loopback port, with SCRAM logins. `config` holds postgresql.conf lines. */
export async function startPostgres({
  config = [],
  programs = debianPostgres(),
  extensions = ["hypopg", "pg_stat_statements"],
} = {}) {
  const folder = ownedFolder();
  writeFileSync(join(folder, "password"), PASSWORD, { mode: 0o644 });
  const options = "-D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --locale C.UTF-8 --no-sync";
  mustRun([...AS_OWNER, join(programs, "initdb"), ...options.split(" ")], { cwd: folder });
  const server = await serve(programs, folder, [
    "listen_addresses = '127.0.0.1'",
    "unix_socket_directories = ''",
    "shared_preload_libraries = 'pg_stat_statements'",
    "logging_collector = on",
    "log_filename = 'postgresql.log'",
    "timezone = 'UTC'",
    "fsync = off",
    ...config,
  ]);
  for (const extension of extensions) await server.sql(`CREATE EXTENSION ${extension}`);
  return server;
}

export async function startReplica(primary) {
  const folder = ownedFolder();
  const options = ["-D", "data", "-d", primary.url(), "-R", "-c", "fast", "--no-sync"];
  mustRun([...AS_OWNER, join(primary.programs, "pg_basebackup"), ...options], { cwd: folder });
  return serve(primary.programs, folder, []);
}

/** Debian's PgBouncer, with its stock settings but for the mode. One backend serves all, so leftovers would show. */
export async function startPgBouncer(server, { mode = "transaction", backends = 1 } = {}) {
  aptInstall("pgbouncer");
  const folder = ownedFolder();
  const port = await freePort();
  const settings = `[databases]
* = host=127.0.0.1 port=${server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
logfile = pgbouncer.log
pool_mode = ${mode}
default_pool_size = ${backends}
`;
  writeFileSync(join(folder, "pgbouncer.ini"), settings, { mode: 0o644 });
  writeFileSync(join(folder, "users.txt"), `"postgres" "${PASSWORD}"\n`, { mode: 0o644 });
  const child = startProcess([...AS_OWNER, "/usr/sbin/pgbouncer", "-q", "pgbouncer.ini"], { cwd: folder });
  await until(() => readFileSync(join(folder, "pgbouncer.log"), "utf8").includes("process up"), "PgBouncer");
  return { port, stop: () => child.kill() };
}

/** Calls a write tool, expects its preview, and confirms it. */
export async function confirmed(call, tool, args) {
  const { code, confirmation_token, error } = await call(tool, args);
  if (code !== "confirmation_required") throw new Error(`Expected a preview, and got ${code}: ${error}`);
  return call(tool, { ...args, confirmation_token });
}
