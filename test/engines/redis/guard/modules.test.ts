import { afterAll, beforeEach, expect, test } from "bun:test";
import * as fc from "fast-check";
import { searchOf } from "../../../../src/engines/redis/guard/cost/json.ts";
import { splitCommand } from "../../../../src/engines/redis/guard/split.ts";
import { allowedCommands } from "../../../../src/engines/redis/guard/table.ts";
import { startMockRedis } from "../../../support/mock-redis.ts";
import { range } from "../../../support/paging.ts";
import { connect } from "../../../support/product.ts";
import { classify } from "./support.ts";

// No server with these modules is packaged, so the lines follow the modules' documentation and a mock answers them.
const expand = (text) =>
  text
    .trim()
    .split("\n")
    .flatMap((row) =>
      row
        .split(" ")[0]
        .split(",")
        .map((name) => row.replace(/^\S+/, name)),
    );

const READS = expand(`
JSON.GET app:j INDENT " " $.a $.b
JSON.MGET app:j app:k $.a
JSON.TYPE,JSON.STRLEN,JSON.ARRLEN,JSON.OBJLEN,JSON.OBJKEYS,JSON.RESP app:j $
JSON.DEBUG MEMORY app:j
JSON.ARRINDEX app:j $.a 1 0 5
FT._LIST
FT.INFO,FT.SYNDUMP,FT.DICTDUMP idx
FT.TAGVALS idx tags
FT.SEARCH,FT.AGGREGATE,FT.EXPLAIN,FT.EXPLAINCLI,FT.SPELLCHECK idx "@name:ann" DIALECT 2
FT.HYBRID idx SEARCH ann VSIM @v $q PARAMS 2 q "\\x00\\x01"
FT.PROFILE idx SEARCH QUERY ann LIMIT 0 10
FT.CURSOR READ idx 7 COUNT 10
FT.CURSOR DEL idx 7
FT.SUGGET app:s he FUZZY MAX 5
FT.SUGLEN app:s
TS.GET,TS.INFO app:t
TS.RANGE,TS.REVRANGE app:t - + COUNT 10
TS.RANGE app:t 1000 50000 AGGREGATION avg 1000
TS.MGET WITHLABELS FILTER room=1
TS.QUERYINDEX room=1
TS.MRANGE,TS.MREVRANGE - + COUNT 10 FILTER room=1
BF.EXISTS,BF.MEXISTS,CF.EXISTS,CF.MEXISTS,CF.COUNT,CMS.QUERY,TOPK.QUERY,TOPK.COUNT app:b item
BF.CARD,BF.INFO,CF.INFO,CMS.INFO,TOPK.INFO,TOPK.LIST,TDIGEST.MIN,TDIGEST.MAX,TDIGEST.INFO app:b
TDIGEST.QUANTILE,TDIGEST.CDF,TDIGEST.RANK,TDIGEST.REVRANK,TDIGEST.BYRANK,TDIGEST.BYREVRANK,TDIGEST.TRIMMED_MEAN app:d 0 1`);

const WRITES = expand(`
JSON.SET,JSON.MERGE,JSON.NUMINCRBY,JSON.NUMMULTBY,JSON.NUMPOWBY,JSON.ARRAPPEND,JSON.ARRPOP app:j $.a 2
JSON.MSET app:j $ 1 app:k $ 2
JSON.DEL,JSON.FORGET,JSON.CLEAR,JSON.TOGGLE app:j $.a
JSON.STRAPPEND app:j $.a '"x"'
JSON.STRAPPEND app:j '"x"'
JSON.ARRINSERT,JSON.ARRTRIM app:j $.a 0 1
FT.CREATE idx ON HASH PREFIX 1 user: SCHEMA temporary TEXT
FT.ALTER idx SCHEMA ADD age NUMERIC
FT.DROPINDEX,FT.ALIASDEL idx
FT.ALIASADD,FT.ALIASUPDATE,FT.DICTADD,FT.DICTDEL one two
FT.SYNUPDATE idx group big large
FT.SUGADD app:s hello 1 INCR
FT.SUGDEL app:s hello
TS.CREATE,TS.ALTER app:t RETENTION 60000 LABELS room 1
TS.ADD app:t * 21.5 ON_DUPLICATE LAST
TS.MADD app:t 1 2 app:u 1 2
TS.INCRBY,TS.DECRBY app:t 1 TIMESTAMP 5
TS.DEL app:t 0 9
TS.CREATERULE app:t app:u AGGREGATION avg 60000
TS.DELETERULE app:t app:u
BF.ADD,BF.MADD,CF.ADD,CF.ADDNX,CF.DEL,TOPK.ADD app:b item
BF.RESERVE app:b 0.001 1000000 NONSCALING
BF.INSERT,CF.INSERT,CF.INSERTNX app:b CAPACITY 1000 ITEMS a b
CF.RESERVE,TOPK.RESERVE,TDIGEST.ADD app:b 100
CMS.INITBYDIM app:c 2000 5
CMS.INITBYPROB app:c 0.001 0.01
CMS.INCRBY,TOPK.INCRBY app:c item 2
CMS.MERGE app:c 2 app:d app:e WEIGHTS 1 2
TDIGEST.CREATE,TDIGEST.RESET app:d
TDIGEST.MERGE app:d 2 app:e app:f OVERRIDE`);

const SERIES = [
  ...["totalSamples", 1_000_000, "firstTimestamp", 0, "lastTimestamp", 1_000_000],
  ...[
    "sourceKey",
    "secret:raw",
    "rules",
    [
      ["app:hourly", 60, "AVG"],
      ["secret:daily", 99, "AVG"],
    ],
  ],
];

const JSON_BYTES = { "app:huge $": 90_000_000, "app:huge $.items": 89_000_000, "app:medium $": 600_000 };

function answer([name, ...args]) {
  if (name === "TS.INFO") return SERIES;
  if (name === "TS.QUERYINDEX") return range(Number(args[0].split("=")[1]), (index) => `app:t${index}`);
  if (name === "JSON.DEBUG") return [JSON_BYTES[`${args[1]} ${args[2]}`] ?? 40];
  if (name === "JSON.ARRLEN" || name === "JSON.OBJLEN") return [args[0] === "app:huge" ? 900_000 : 3];
  if (name.includes(".") || name === "SELECT") return "OK";
  return { PING: "PONG", TYPE: "none", PTTL: -2, INFO: "redis_version:8.0.0\r\n" }[name];
}

let received = [];
const flags = await startMockRedis((command) => {
  received.push(command);
  return answer(command);
});
const open = await connect(flags);
const prefixed = await connect(flags, { env: { REDIS_KEY_PREFIX: "app:" } });

beforeEach(() => {
  received = [];
});
afterAll(async () => {
  await Promise.all([open.close(), prefixed.close()]);
});

async function execute(product, command) {
  const first = await product.call("redis_execute", { command });
  const { confirmation_token } = first;
  return confirmation_token ? product.call("redis_execute", { command, confirmation_token }) : first;
}

test("the lines cover every allowed module command", () => {
  const named = [...READS, ...WRITES].map((line) => classify(line).name.toLowerCase().replace(" ", "|"));
  const allowed = allowedCommands().filter(({ name }) => name.includes("."));
  expect(new Set(named)).toEqual(new Set(allowed.map(({ name }) => name)));
});

test("reads arrive as typed", async () => {
  for (const command of READS) {
    expect([command, await open.call("redis_query", { command })]).toMatchObject([command, { ok: true }]);
    expect(received.at(-1)).toEqual(splitCommand(command).map(String));
  }
});

test("writes arrive as typed, and only through redis_execute", async () => {
  for (const command of WRITES) {
    expect([command, await open.call("redis_query", { command })]).toMatchObject([command, { code: "refused" }]);
    expect([command, await execute(open, command)]).toMatchObject([command, { ok: true }]);
    expect(received).toContainEqual(splitCommand(command).map(String));
  }
});

test("under a prefix, a foreign key or a command without keys is refused unsent", async () => {
  for (const line of [...READS, ...WRITES]) {
    const foreign = [...line.matchAll(/app:/g)].map(({ index }) => `${line.slice(0, index)}x${line.slice(index)}`);
    for (const command of foreign.length > 0 ? foreign : [line]) {
      expect([command, await execute(prefixed, command)]).toMatchObject([command, { code: "refused" }]);
    }
  }
  expect(received).toEqual([]);
});

test("TS.INFO names no series outside the prefix", async () => {
  const { reply } = await prefixed.call("redis_query", { command: "TS.INFO app:t" });
  expect(reply.slice(6)).toEqual(["sourceKey", null, "rules", [["app:hourly", 60, "AVG"]]]);
});

test.each([
  ["TS.MRANGE - + COUNT 1000 FILTER room=500", "TS.MRANGE - + COUNT 20 FILTER room=500"],
  ["TS.MREVRANGE - + COUNT 1 FILTER room=501", "TS.MRANGE 1000 1099 FILTER room=50"],
  [
    "TS.MRANGE - + COUNT 1 AGGREGATION avg 9999 FILTER room=50",
    "TS.MRANGE - + COUNT 1 AGGREGATION avg 99 FILTER room=50",
  ],
  [
    "TS.MRANGE - + COUNT 1 FILTER room=2 GROUPBY room REDUCE count",
    "TS.MRANGE 0 99 FILTER room=2 GROUPBY room REDUCE count",
  ],
  ["TS.MGET FILTER room=5000", "TS.MGET FILTER room=50"],
  ["JSON.GET app:huge $..*", "JSON.GET app:huge $.meta..*"],
  ["JSON.GET app:medium $..*", "JSON.GET app:medium $..id"],
  ["JSON.GET app:huge $.items[*].id", "JSON.GET app:huge $.items[0:100].id"],
  ["JSON.TYPE app:huge $.items[5:]", "JSON.TYPE app:huge $.items[-5:]"],
  ["JSON.NUMINCRBY app:huge $.items[?(@.a>1)].n 1", `JSON.NUMINCRBY app:huge '$["a..*"][1,2]' 1`],
  ["JSON.MGET app:j app:huge ..id", "JSON.MGET app:j app:huge .id"],
  ["JSON.GET app:huge $.meta[?(@.a==$..b)]", "JSON.GET app:huge $.meta[?(@.a==1)]"],
  ["JSON.DEL app:huge $.items", "JSON.DEL app:huge $.items[0:1000]"],
  ["JSON.MSET app:j $.a 1 app:huge $ 1", "JSON.MSET app:j $ 1 app:huge $.a 1"],
  ["JSON.MERGE app:huge $.items null", "JSON.MERGE app:huge $ {}"],
  ["JSON.ARRTRIM app:huge $.items 0 0", "JSON.ARRTRIM app:huge $.items 1000 -1"],
  ["JSON.ARRINDEX app:huge $.items 1", "JSON.ARRINDEX app:huge $.items 1 0 1000"],
  ["JSON.OBJKEYS app:huge", "JSON.OBJKEYS app:j"],
])("%s is refused unsent, and %s runs", async (costly, cheap) => {
  expect(await execute(open, costly)).toMatchObject({ code: "refused", hint: expect.any(String) });
  expect(received).not.toContainEqual(splitCommand(costly).map(String));
  // Sizing a search must not run it.
  expect(received.filter((command) => /\.\.|\*|\?/.test(command.join(" ")))).toEqual([]);
  expect(await execute(open, cheap)).toMatchObject({ ok: true });
});

test("a JSON path is measured up to its first step that searches", () => {
  const named = fc.array(fc.constantFrom(".a", ".é-1", "[0]", "[-1]", "[1, 2]", '["..*"]', "['a\\']?']", "[2:9]"));
  const searching = fc.constantFrom("..*", "..a", ".*", "[*]", ".[*]", "[?(@.a)]", "[1:]", "[:-1]", "[0:99999]");
  fc.assert(
    fc.property(named, searching, named, (before, step, after) => {
      const base = `$${before.join("")}`;
      expect(searchOf(base)).toBeUndefined();
      expect(searchOf(`${base}${step}${after.join("")}`).base).toBe(base);
    }),
    { seed: 9 },
  );
});

test("a change to an index needs a confirmed preview", async () => {
  expect(await open.call("redis_execute", { command: "FT.DROPINDEX idx" })).toMatchObject({
    code: "confirmation_required",
    preview: { command: "FT.DROPINDEX", runs: ["FT.DROPINDEX", "idx"] },
  });
});

test.each(["TS.DEL app:t 0 9", "TS.ADD app:t 5 1", "TS.MADD app:t 5 1"])(
  "%s is refused where a compaction rule leaves the prefix",
  async (command) => {
    expect(await execute(prefixed, command)).toMatchObject({ code: "refused", error: expect.stringContaining("rule") });
    expect(received.map(([name]) => name)).not.toContain(command.split(" ")[0]);
  },
);

test.each([
  "FT.DROPINDEX idx DD",
  "FT.DROP idx",
  "FT.CREATE idx TEMPORARY 1 SCHEMA a TEXT",
  "FT.CONFIG SET TIMEOUT 0",
  "FT.SEARCH idx * LIMIT 0 1000000",
  "JSON.GET app:huge",
  "JSON.GET app:huge $..*",
  "TS.MRANGE - + COUNT 1000 FILTER room=500",
  "TS.RANGE app:t - +",
  "TS.RANGE app:t - + AGGREGATION avg 100000",
  "TS.MRANGE - + FILTER room=1",
  "BF.RESERVE app:b 0.0001 1000000000",
  "BF.LOADCHUNK app:b 1 data",
  "CMS.INITBYPROB app:c 0.00000001 0.01",
])("%s is refused", async (command) => {
  expect(await execute(open, command)).toMatchObject({ code: "refused" });
  expect(received.map(([name]) => name)).not.toContain(command.split(" ")[0]);
});
