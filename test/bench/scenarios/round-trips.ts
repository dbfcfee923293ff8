// Every Redis tool through a link with 50 ms of delay, on one server and on a cluster of three: how often it waits.
import { clusterSetup } from "../../engines/redis/suite/setups.ts";
import { startSlowLinks } from "../../support/proxy.ts";
import { startRedis } from "../../support/redis.ts";
import { launch, printTable, scaled } from "../harness.ts";
import { fillNames, redisCasesOn } from "../wide/redis.ts";

const DELAY_MS = Number(process.env.BENCH_DELAY_MS ?? 50);
const SCANNED_KEYS = scaled(400_000);
const SCANS = [
  ["redis_scan_keys", { pattern: "rare:*" }],
  ["redis_find", { pattern: "rare:*", seconds: 600 }],
  ["redis_analyze_keyspace", { seconds: 600 }],
];
const PREVIEW_TARGET = 4;
const BEYOND_SCANS = ["redis_diagnose", "redis_inspect_queue (find queues)"];
/** By tool, or by the row's whole name. */
const TARGETS = {
  redis_get_value: 2,
  redis_set_string: 3,
  redis_set_hash: 3,
  redis_set_list: 3,
  redis_set_zset: 3,
  redis_set_json: 3,
  redis_add_to_stream: 3,
  redis_delete_key: 3,
  redis_rename_key: 3,
  "redis_undo (a string)": 3,
  "redis_undo (a field)": 3,
  preview_write: PREVIEW_TARGET,
  "redis_delete_by_pattern (a full page)": "6, or 10 in a cluster",
  "redis_expire_by_pattern (a full page)": "6, or 10 in a cluster",
  ...Object.fromEntries(BEYOND_SCANS.map((name) => [name, "10 beyond its scans"])),
};

async function measure(binary, setup) {
  const { client, primaries = [setup] } = setup;
  const cases = await redisCasesOn(client, 1);
  const link = await startSlowLinks(
    primaries.map(({ port }) => port),
    DELAY_MS,
  );
  async function start() {
    const server = await launch([binary, ...setup.flags, ...link.flags]);
    const call = async (name, args = {}) =>
      JSON.parse((await server.request("tools/call", { name, arguments: args })).content[0].text);
    async function count(name, args) {
      const scansBefore = link.scanTrips();
      let result;
      const trips = await link.tripsOf(async () => {
        result = await call(name, args);
      });
      if (!result.ok && result.code !== "confirmation_required") throw new Error(JSON.stringify(result));
      return { result, trips, scans: link.scanTrips() - scansBefore };
    }
    return { ...server, call, count };
  }

  const rows = new Map();
  const server = await start();
  for (const [name, tool, args, Target] of [
    ["Extra at the first read", "redis_get_value", { key: "text" }, 1],
    ["Extra at the first write", "redis_set_string", { key: "first", value: "1" }, 2],
  ]) {
    await client.set("first", "0");
    const [first, second] = [await server.count(tool, args), await server.count(tool, args)];
    rows.set(name, { Target, shown: first.trips - second.trips });
  }

  const shownOf = ({ trips, scans }) => (scans > 0 ? `${trips}, of which ${scans} scan` : trips);
  for (const { tool, label, args, before } of cases) {
    const name = label ? `${tool} (${label})` : tool;
    // The second run counts: by then every node has its connections.
    for (let run = 0; run < 2; run++) {
      const more = await before?.(server.call);
      const given = { ...args, ...(more?.constructor === Object && more) };
      let counted = await server.count(tool, given);
      if (!counted.result.ok) {
        rows.set(`${name}, its preview`, { Target: counted.scans ? "" : PREVIEW_TARGET, shown: shownOf(counted) });
        counted = await server.count(tool, { ...given, confirmation_token: counted.result.confirmation_token });
      }
      rows.set(name, { Target: TARGETS[name] ?? TARGETS[tool], shown: shownOf(counted) });
    }
  }

  async function tripsToEnd(tool, args) {
    let trips = 0;
    for (let page = {}; !page.finished; ) {
      const counted = await server.count(tool, { ...args, cursor: page.next_cursor });
      [trips, page] = [trips + counted.trips, counted.result];
    }
    return trips;
  }
  const tripsBefore = [];
  for (const scan of SCANS) tripsBefore.push(await tripsToEnd(...scan));
  await fillNames(client, "filler", SCANNED_KEYS);
  for (const [at, [tool, args]] of SCANS.entries()) {
    const shown = Math.round(SCANNED_KEYS / ((await tripsToEnd(tool, args)) - tripsBefore[at]));
    rows.set(`Keys for each further round trip of ${tool}`, { Target: "4,000", shown });
  }

  const { tools } = await server.request("tools/list");
  const forgotten = tools.map(({ name }) => name).filter((name) => !cases.some(({ tool }) => tool === name));
  if (forgotten.length > 0) throw new Error(`test/bench/wide/redis.ts has no case for ${forgotten.join(", ")}.`);
  await server.close();
  link.stop();
  await setup.stop();
  return rows;
}

export async function run(binary) {
  const single = await measure(binary, await startRedis());
  const cluster = await measure(binary, await clusterSetup({ replicas: 0 }));
  const rows = [...single].map(([Call, { Target, shown }]) => ({
    Call,
    Target,
    "One server": shown,
    "Cluster of three": cluster.get(Call)?.shown,
  }));
  printTable(`Round trips, one after another, with ${DELAY_MS} ms of delay and 10,000 keys`, rows);
}
