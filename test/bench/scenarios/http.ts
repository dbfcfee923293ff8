// 100 HTTP clients, each with its own session and open stream, make 200,000 mixed calls. Every answer is checked.
import { join } from "node:path";
import { bareSession, eventsOf, startHttp } from "../../mcp/http/support.ts";
import { tempFolder } from "../../support/process.ts";
import { startRedis } from "../../support/redis.ts";
import { median, memoryMb, printTable, scaled, timed } from "../harness.ts";

const CLIENTS = 100;
const ROUNDS = 10;
const CALLS = scaled(200_000);

/** Turns of ten calls. Each is a tool, its arguments and what its result must hold. */
function* mix(name, keepsWrites) {
  const key = `string:${name}`;
  let value = "";
  for (let turn = 0; ; turn++) {
    if (keepsWrites || turn === 0) {
      value = `${name}:${turn}:`.padEnd(100, "x");
      yield ["redis_set_string", { key, value }, (result) => result.undo_id];
    } else yield ["redis_health", {}, (result) => result.ping === "PONG"];
    yield ["redis_get_value", { key }, (result) => result.value === value];
    const { undo_id } = yield ["redis_set_string", { key, value: "mistake" }, (result) => result.undo_id];
    yield ["redis_undo", { undo_id }, (result) => result.ok];
    yield ["redis_get_value", { key }, (result) => result.value === value];
    yield ["redis_get_value", { key: `hash:${name}` }, (result) => result.value.owner === name];
    yield ["redis_get_value", { key: `list:${name}` }, (result) => result.value.length === 50];
    yield ["redis_describe_key", { key }, (result) => result.length === 100];
    yield ["redis_query", { command: `HGET hash:${name} owner` }, (result) => result.reply === name];
    yield ["redis_scan_keys", { pattern: `*:${name}` }, (result) => result.keys.length === 3];
  }
}

async function openClient(url, redis, name, keepsWrites) {
  await redis.client.hset(`hash:${name}`, { owner: name, plan: "free", city: "Lisbon" });
  await redis.client.rpush(`list:${name}`, ...Array.from({ length: 50 }, (_, at) => `item ${at}`));
  const session = await bareSession(url);
  const stream = await session.send({});
  stream.text().catch(() => {});
  const calls = mix(name, keepsWrites);
  let result = {};
  let id = 0;
  /** Makes the next call, and says whether its answer was right. */
  return async () => {
    const [tool, args, isRight] = calls.next(result).value;
    const response = await session.post({ id: ++id, method: "tools/call", params: { name: tool, arguments: args } });
    const [answer] = await eventsOf(response);
    result = JSON.parse(answer?.result?.content[0].text ?? "{}");
    return answer?.id === id && result.ok && isRight(result);
  };
}

async function hold(binary, title, keepsWrites) {
  const redis = await startRedis();
  const audit = ["--audit-file", join(tempFolder(), "audit.log")];
  const server = await startHttp([...redis.flags, ...audit], { command: [binary] });
  const { pid } = server.process;
  const clients = await Promise.all(
    Array.from({ length: CLIENTS }, (_, at) => openClient(server.url, redis, `c${at}`, keepsWrites)),
  );

  const rows = [];
  for (let round = 1; round <= ROUNDS; round++) {
    const times = [];
    let errors = 0;
    const work = async (next) => {
      for (let call = 0; call < CALLS / ROUNDS / CLIENTS; call++) {
        times.push(await timed(async () => (await next()) || errors++));
      }
    };
    const elapsed = await timed(() => Promise.all(clients.map(work)));
    rows.push({
      "Calls so far": (round * CALLS) / ROUNDS,
      Errors: errors,
      "Calls/s": (times.length / elapsed) * 1000,
      "Median ms": median(times),
      "p99 ms": times.toSorted((a, b) => a - b)[Math.floor(times.length * 0.99)],
      "Memory MB": memoryMb(pid, "VmRSS"),
      "Peak MB": memoryMb(pid),
    });
  }
  printTable(`${CLIENTS} HTTP clients: ${title}`, rows);
  server.process.kill();
  await redis.stop();
}

export async function run(binary) {
  // The first shows whether calls leave anything behind; the second adds the undo records that are kept on purpose.
  await hold(binary, "80% reads, 10% writes, 10% undo (no undo record stays)", false);
  await hold(binary, "70% reads, 20% writes, 10% undo (20,000 undo records stay)", true);
}
