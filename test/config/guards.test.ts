import { expect, test } from "bun:test";
import { rows } from "../../src/config/table.ts";
import { load, settingsOf } from "./support.ts";

/** For each guard, a looser and a stricter value. */
const PAIRS = {
  "redis.databases": ["16", "2"],
  "redis.key-prefix": ["app:", "app:x:"],
  "redis.max-value-chars": ["900", "10"],
  "redis.max-delete-keys": ["500", "5"],
  "redis.max-bulk-keys": ["500", "5"],
  "read-only": ["false", "true"],
  production: ["false", "true"],
  "confirm-all-writes": ["false", "true"],
  mask: ["secrets", "personal"],
  "allow-reveal": ["true", "false"],
  "postgres.sslmode": ["disable", "verify-full"],
  "postgres.access-mode": ["unrestricted", "restricted"],
  "postgres.allow-functions": ["[f, g]", "f"],
  "ravendb.read-only": ["false", "true"],
  "ravendb.allow-script-put": ["true", "false"],
  "ravendb.allow-auto-indexes": ["true", "false"],
  "ravendb.allow-vector-search": ["true", "false"],
};
const guards = rows.filter((row) => row.role === "guard" && row.section !== "gateway");
const ENGINES = ["--engines", "redis,postgres,ravendb"];
const other = async (own, ...given) =>
  (await load(`environments: { other: { ${own} } }`, ...given)).environments[1].settings;

test.each(guards.filter((row) => row.key !== "postgres.sslrootcert").map((row) => [row.key, row]))(
  "%s: the stricter holds, whichever side gives it",
  async (key, row) => {
    const [loose, strict] = PAIRS[key];
    for (const [own, outside] of [
      [loose, strict],
      [strict, loose.replace(/[[\]]/g, "")],
    ]) {
      const written = own.endsWith(":") ? `"${own}"` : own;
      const byFlag = await other(`${key}: ${written}`, [...ENGINES, `--${row.flags[0]}=${outside}`]);
      const byVariable = await other(`${key}: ${written}`, ENGINES, { [row.variables[0]]: outside });
      expect([byFlag[key], byVariable[key]]).toEqual([row.parse(strict), row.parse(strict)]);
    }
  },
);

test("a limit on deletes is also the default limit of a job", async () => {
  const most = async (...given) => (await settingsOf(...given))["redis.max-bulk-keys"];
  expect(await most("redis: { max-delete-keys: 100 }")).toBe(10_000_000);
  expect(await most("", ["--max-delete-keys", "5"])).toBe(5);
  expect(await most("redis: { max-delete-keys: 500 }")).toBe(500);
  expect(await most("redis: { max-bulk-keys: 9000 }", ["--max-delete-keys", "5"])).toBe(9_000);
  const inOther = async (own, flag) =>
    (await other(`redis.max-delete-keys: ${own}`, ["--max-delete-keys", flag]))["redis.max-bulk-keys"];
  expect([await inOther(100, "5"), await inOther(7, "500"), await inOther(500, "100")]).toEqual([5, 7, 500]);
});

test("a size may have a unit", async () => {
  const bytes = async (size) => (await settingsOf("", ["--undo-max-bytes", size]))["undo.max-bytes"];
  const sizes = {
    "2GB": 2e9,
    "1.5 gb": 1.5e9,
    "500M": 5e8,
    "2GiB": 2 ** 31,
    "64Mi": 2 ** 26,
    "10B": 10,
    0: 0,
    "1_000": 1e3,
  };
  for (const [size, expected] of Object.entries(sizes)) expect([size, await bytes(size)]).toEqual([size, expected]);
  for (const size of ["2XB", "-1GB", "GB", "1.5"]) await expect(bytes(size)).rejects.toThrow("undo.max-bytes");
});

test.each([
  [["--url", "redis://host?keyPrefix=app:"], {}, "--key-prefix"],
  [["--url", "redis://host?global_keyprefix=app:"], {}, "--key-prefix"],
  [["--url", "redis://host?readOnly=true"], {}, "--read-only"],
  [["--url", "host:1,password=x,read_only=true"], {}, "--read-only"],
  [["--url", "redis-cli -u redis://host --read-only"], {}, "argument of its own"],
  [["--key-prefix app: --read-only"], {}, "argument of its own"],
  [["--password=x --read-only"], {}, "argument of its own"],
  [["--key-prefix", "${APP}:"], {}, "unexpanded"],
  [["--key", "app:"], {}, "TLS is off"],
  [[], { VALKEY_READONLY: "true" }, "REDIS_READ_ONLY"],
  [[], { VALKEY_KEY_PREFIX: "app:" }, "REDIS_KEY_PREFIX"],
  [[], { MCP_REDIS_READ_ONLY: "true" }, "REDIS_READ_ONLY"],
  [[], { REDIS_MASKING: "personal" }, "REDIS_MASK"],
  [["--read-only"], { REDIS_READ_ONLY: "ture" }, "REDIS_READ_ONLY"],
])("a guard in %j with %j is not passed over", async (args, variables, cause) => {
  await expect(load("", args, variables)).rejects.toThrow(cause);
});

test("other programs' variables are no misspelt guards", async () => {
  const variables = { REDIS_PASS: "x", REDIS_TASK: "x", REDIS_MASTER: "x", REDIS_HASH: "x", REDIS_SERVICE_HOST: "x" };
  expect(await settingsOf("", [], variables)).toEqual(await settingsOf(""));
});

test("an unset variable in one of several prefixes stops that environment", async () => {
  const { initial } = await load("redis: { key-prefix: '${APP}:' }\nredis.keyPrefix: 'b:'");
  expect(initial.faults.redis).toContain("needs the variable APP");
});
