// What redis_watch costs a saturated server and for how long, and how long a diagnosis holds a crowded one.
// WATCH_SMALL=1 tries it at a tenth of the size.
import { dirname, join } from "node:path";
import { deafClient, fill } from "../../engines/redis/diagnosis/support.ts";
import { startProcess, until } from "../../support/process.ts";
import { startRedis } from "../../support/redis.ts";
import { SERVERS } from "../../support/servers.ts";
import { longestCommand } from "../blocking.ts";
import { median, printTable } from "../harness.ts";
import { ours } from "../peers.ts";

const SCALE = process.env.WATCH_SMALL ? 0.1 : 1;
const ROUNDS = process.env.WATCH_SMALL ? 1 : 5;

/** Samples the server's own clock and command count every few milliseconds while `work` runs. */
async function sampled(client, work) {
  const samples = [];
  let isOn = true;
  const sampling = (async () => {
    for (; isOn; await Bun.sleep(5)) {
      const [[, info], [, clients]] = await client.pipeline().info("server", "stats").client("LIST").exec();
      const field = (name) => Number(new RegExp(`${name}:(\\d+)`).exec(info)[1]);
      const monitor = /flags=O.* omem=(\d+)/.exec(clients);
      samples.push({
        ms: field("server_time_usec") / 1000,
        commands: field("total_commands_processed"),
        omem: monitor && Number(monitor[1]),
      });
    }
  })();
  await work();
  isOn = false;
  await sampling;
  return samples;
}

function rateOf(samples) {
  const [first, last] = [samples[0], samples.at(-1)];
  return (1000 * (last.commands - first.commands)) / (last.ms - first.ms);
}

async function costOfWatching(binary, program, pipeline) {
  const redis = await startRedis({ program });
  const benchmark = [join(dirname(program), "redis-benchmark"), "-p", String(redis.port), "-q", "-l", "-t", "get,set"];
  const load = startProcess([...benchmark, "-r", "100000", "-n", "100000000", "-c", "50", "-P", String(pipeline)]);
  const server = await ours(binary, redis.port).start();
  await Bun.sleep(1_000);
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const usual = rateOf(await sampled(redis.client, () => Bun.sleep(1_000)));
    const samples = await sampled(redis.client, () => server.call("redis_watch"));
    // From the last sample before MONITOR to the first after it, so the time is never too short.
    const [first, last] = [
      samples.findIndex(({ omem }) => omem !== null),
      samples.findLastIndex(({ omem }) => omem !== null),
    ];
    if (first < 1) throw new Error("No sample saw MONITOR.");
    const watched = samples.slice(first - 1, last + 2);
    const buffer = Math.max(...watched.map(({ omem }) => omem ?? 0));
    rounds.push({ usual, rate: rateOf(watched), ms: watched.at(-1).ms - watched[0].ms, call: rateOf(samples), buffer });
  }
  load.kill();
  await Promise.all([server.close(), redis.stop()]);
  const middle = (name) => median(rounds.map((each) => each[name]));
  return {
    Load: `50 clients, pipelines of ${pipeline}`,
    "Commands a second before": middle("usual"),
    "While MONITOR is on": middle("rate"),
    "MONITOR is on for, ms": middle("ms"),
    "Over the whole call": middle("call"),
    "Largest buffer seen, KB": Math.max(...rounds.map(({ buffer }) => buffer)) / 1024,
  };
}

async function longestHold(binary, program, name, setUp) {
  const redis = await startRedis({ program });
  const sockets = (await setUp(redis)) ?? [];
  const server = await ours(binary, redis.port).start();
  const row = { "Longest command, ms": name };
  const calls = { redis_diagnose: {}, redis_analyze_keyspace: { seconds: 60 }, redis_watch: { what: "clients" } };
  for (const [tool, input] of Object.entries(calls))
    row[tool] = await longestCommand(redis.client, () => server.call(tool, input));
  for (const socket of sockets) socket.destroy();
  await Promise.all([server.close(), redis.stop()]);
  return row;
}

async function crowd({ port, client }, count) {
  const sockets = [];
  while (sockets.length < count) {
    for (let at = 0; at < 110; at++) sockets.push(deafClient(port, `CLIENT SETNAME api-${sockets.length}`));
    await until(async () => Number(/connected_clients:(\d+)/.exec(await client.info("clients"))[1]) > sockets.length);
  }
  return sockets;
}

export async function run(binary) {
  const program = SERVERS["Redis 8.8"]();
  printTable("A watch of a saturated server", [
    await costOfWatching(binary, program, 1),
    await costOfWatching(binary, program, 16),
  ]);
  const [clients, long, keys] = [9_900 * SCALE, 300 * SCALE, 1_000_000 * SCALE];
  const longNames = async ({ client }) => {
    await fill(client, long, "r('SET', i .. string.rep('k', 1000000), 1)");
    await fill(client, 10 * long, "r('SET', 'item:' .. i, 1)");
  };
  printTable("How long a diagnosis holds Redis", [
    await longestHold(binary, program, `${clients} clients`, (redis) => crowd(redis, clients)),
    await longestHold(binary, program, `${long} key names of 1 MB among ${10 * long} short ones`, longNames),
    await longestHold(binary, program, `${keys} keys`, ({ client }) => fill(client, keys, "r('SET', 'item:' .. i, 1)")),
  ]);
}
