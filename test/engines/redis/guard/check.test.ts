import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Failure } from "../../../../src/core/failure.ts";
import { checkCommand, isInsidePrefix } from "../../../../src/engines/redis/guard/check.ts";
import { screenReply } from "../../../../src/engines/redis/guard/reply.ts";
import { splitCommand } from "../../../../src/engines/redis/guard/split.ts";
import { allowedCommands, internalCommands } from "../../../../src/engines/redis/guard/table.ts";
import { linesOf, readTemplates, writeTemplates } from "./examples.ts";
import { classify, failureOf, OPEN, PREFIXED, settingsWith } from "./support.ts";

const lines = fc.oneof(...[...(await readTemplates()), ...(await writeTemplates())].map(linesOf));
const codeOf = (...args) => failureOf(() => classify(...args))?.code;

test("moving any one key or key pattern outside the prefix is refused", () => {
  fc.assert(
    fc.property(lines, (line) => {
      for (const { index } of line.matchAll(/app:/g)) {
        expect(codeOf(`${line.slice(0, index)}x${line.slice(index)}`, PREFIXED)).toBe("refused");
      }
    }),
    { seed: 5, numRuns: 3000 },
  );
});

test("a NUL after any name or option is refused", () => {
  fc.assert(
    fc.property(lines, (line) => {
      const command = splitCommand(line);
      for (const [at, arg] of command.entries()) {
        if (!/^[A-Z_]{2,}$/.test(arg)) continue;
        expect(failureOf(() => checkCommand(command.with(at, `${arg}\0x`), "raw", OPEN))).toBeInstanceOf(Failure);
      }
    }),
    { seed: 5, numRuns: 3000 },
  );
});

test("any arguments give a classification or a clear failure", () => {
  const names = fc.constantFrom(...allowedCommands().map(({ name }) => name.split("|")));
  const words = fc.oneof(
    fc.constantFrom("app:k", "1", "2", "-1", "99999999999", "DB", "STORE", "FIELDS", "__proto__", ""),
    fc.string(),
  );
  fc.assert(
    fc.property(names, fc.array(words, { maxLength: 7 }), (name, args) => {
      const failure = failureOf(() => checkCommand([...name, ...args], "raw", PREFIXED));
      expect([undefined, true]).toContain(failure && failure instanceof Failure);
    }),
    { seed: 5, numRuns: 5000 },
  );
});

test.each([
  "ſet k v",
  "ınfo",
  "__proto__",
  "constructor",
  '"OBJECT ENCODING" k',
  '"GET " k',
  '""',
  "OBJECT",
  "XGROUP HELP",
])("%s is no command", (line) =>
  expect(failureOf(() => checkCommand(splitCommand(line).map(String), "raw", OPEN))?.code).toBe("refused"),
);

test("our own spelling is sent", () => {
  expect(classify("xGroup destroy k g").command.slice(0, 2)).toEqual(["XGROUP", "DESTROY"]);
});

test.each([
  ["SET k v", "lose"],
  ["SET k v nx", "add"],
  ["SET k NX", "lose"],
  ["RENAME a b", "add lose"],
  ["COPY a b", "read add"],
  ["COPY a b DB 2 REPLACE", "read lose@2"],
  ["MOVE a 3", "add add@3"],
  ["XADD k * MAXLEN 0", "add"],
  ["XADD k MAXLEN 0 * f v", "lose"],
  ["GETEX k PERSIST", "add"],
  ["GETEX k PXAT 1", "lose"],
  ["ZADD k 1 NX", "lose"],
  ["SORT a STORE b", "read lose"],
  ["GEORADIUS a 1 1 1 m STORE b STOREDIST c", "read lose lose"],
  ["BITFIELD k GET u8 0 SET u8 0 1", "lose"],
])("%s uses its keys as: %s", (line, roles) => {
  expect(classify(line).keys.map(({ role, db }) => (db ? `${role}@${db}` : role))).toEqual(roles.split(" "));
});

test("a write to named parts says how to read them", () => {
  const touches = (line) => classify(line).touches?.map((command) => command.join(" "));
  expect(touches("HSET h a 1 b 2")).toEqual(["HGET h a", "HGET h b"]);
  expect(touches("ZADD z CH 1 a")).toEqual(["ZSCORE z a"]);
  expect(touches("LTRIM l 0 1")).toBeUndefined();
});

test("the limits hold at their edges, in characters", () => {
  const settings = settingsWith({ "max-value-chars": 3, "max-delete-keys": 2, databases: 2 });
  const within = [
    "SET k 😀😀😀 KEEPTTL",
    'SET k "\\xff\\xff\\xff"',
    "SREM k longer",
    "DEL a b",
    "MSETNX a 1 b 2 c 3",
    "MOVE k 1",
    `SET ${"é".repeat(512)} v`,
    `GET ${"é".repeat(513)}`,
    'DEL ""',
    `RENAME ${"é".repeat(513)} k`,
  ];
  const beyond = [
    "SET k 😀😀😀a",
    'SET k "\\x80\\x80\\x80\\x80"',
    "HSET k long v",
    "SADD k a long",
    "XADD k * f long",
    "LINSERT k BEFORE a long",
    "DEL a b c",
    "MSET a 1 b 2 c 3",
    "MOVE k 2",
    "COPY a b DB -1",
    `SET ${"é".repeat(513)} v`,
    'SET "" v',
    'RENAME k ""',
  ];
  for (const origin of ["raw", "tool"]) {
    expect(within.filter((line) => codeOf(line, settings, origin))).toEqual([]);
    expect(beyond.filter((line) => codeOf(line, settings, origin) !== "refused")).toEqual([]);
  }
  expect(codeOf(`SET ${"k".repeat(600)} longer`, settings, "internal")).toBeUndefined();
});

test("only diagnosis and undo reach their commands, and the prefix still holds", () => {
  for (const { name } of internalCommands()) {
    for (const origin of ["raw", "tool"]) expect(codeOf(name.replace("|", " "), OPEN, origin)).toBe("refused");
  }
  for (const line of ["RESTORE app:k 0 x REPLACE", "CONFIG GET maxmemory", "SLOWLOG GET 5", "FT._LIST"]) {
    expect(codeOf(line, PREFIXED, "internal")).toBeUndefined();
  }
  for (const line of ["RESTORE k 0 x", "CONFIG SET a b", "FLUSHALL", "FT.SEARCH i *"]) {
    expect(codeOf(line, PREFIXED, "internal")).toBe("refused");
  }
});

test("a prefix is matched on bytes", () => {
  const prefixes = fc.string({ unit: fc.constantFrom("a", "é", "\ufffd"), minLength: 1, maxLength: 2 });
  const keys = fc.array(fc.constantFrom(0x61, 0xc3, 0xa9, 0xef, 0xbf, 0xbd), { maxLength: 4 });
  fc.assert(
    fc.property(prefixes, keys, (prefix, bytes) => {
      const key = Buffer.from(bytes);
      const isInside = key.toString("hex").startsWith(Buffer.from(prefix).toString("hex"));
      expect(isInsidePrefix(key, settingsWith({ "key-prefix": ["other", prefix] }))).toBe(isInside);
    }),
    { seed: 5, numRuns: 3000 },
  );
});

test("SCAN is narrowed, and its reply screened", () => {
  const scan = classify("SCAN 0", PREFIXED);
  expect(scan.command.join(" ")).toBe("SCAN 0 MATCH app:*");
  const [cursor, inside, outside] = ["17", "app:a", "secret:a"].map((text) => Buffer.from(text));
  expect(screenReply(scan, [cursor, [inside, outside]], PREFIXED)).toEqual([cursor, [inside]]);
  expect(codeOf("SCAN 0 MATCH app:* MATCH *", PREFIXED)).toBe("refused");
});

test("a failure says what to do, and gives the audit line keys but no values", () => {
  expect(failureOf(() => classify("keys *"))).toMatchObject({
    hint: "Call redis_scan_keys.",
    fields: { command: "KEYS" },
  });
  expect(failureOf(() => classify("MSET app:a one b two", PREFIXED)).fields).toEqual({
    command: "MSET",
    keys: ["app:a", "b"],
  });
  expect(failureOf(() => classify("HSET k f"))).toMatchObject({
    code: "invalid_arguments",
    hint: "Write it as: HSET key field value ...",
  });
});
