import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { aptInstall, condaPackage } from "./install.ts";
import { commandReader, encode } from "./mock-redis.ts";
import { atExit, freePort, startProcess, tempFolder, until } from "./process.ts";
import { plainClient, startRedis } from "./redis.ts";

/** Starts a program that speaks Redis's protocol on `port`, and waits until it answers. */
async function startSpeaker(command, port, behind = []) {
  const child = startProcess(command);
  const client = plainClient({ port, retryStrategy: () => 20, maxRetriesPerRequest: 5, lazyConnect: true });
  await until(() => client.ping(), command[0]);
  async function stop() {
    client.disconnect();
    child.kill("SIGKILL");
    await Promise.all([child.exited, ...behind.map((server) => server.stop())]);
  }
  return { port, client, stop, shards: behind, flags: ["--port", String(port)] };
}

export async function startKvrocks() {
  const program = join(condaPackage("kvrocks=2.14"), "bin/kvrocks");
  const [folder, port] = [tempFolder("kvrocks"), await freePort()];
  const file = join(folder, "kvrocks.conf");
  writeFileSync(file, `port ${port}\nbind 127.0.0.1\ndir ${folder}\nworkers 2\n`);
  return startSpeaker([program, "-c", file], port);
}

/** A real twemproxy in front of two real shards. */
export async function startTwemproxy() {
  aptInstall("nutcracker");
  const shards = [await startRedis(), await startRedis()];
  const port = await freePort();
  const file = join(tempFolder("twemproxy"), "nutcracker.yml");
  const servers = shards.map((shard, at) => `    - 127.0.0.1:${shard.port}:1 shard${at}\n`).join("");
  writeFileSync(
    file,
    `main:\n  listen: 127.0.0.1:${port}\n  redis: true\n  hash: murmur\n  hash_tag: "{}"\n  servers:\n${servers}`,
  );
  const stats = ["--stats-addr", "127.0.0.1", "--stats-port", String(await freePort())];
  return startSpeaker(["/usr/sbin/nutcracker", "--conf-file", file, ...stats], port, shards);
}

const ENVOY_LACKS = /^(ACL|CLIENT|COMMAND|DBSIZE|LATENCY|MEMORY|MODULE|MONITOR|P?SUBSCRIBE|PUBSUB)$/;

/** One connection to a shard, which gives each reply as the bytes that came. */
function sharedUpstream(port) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  const marker = `end-${crypto.randomUUID()}`;
  const ending = encode(marker);
  const waiting = [];
  let unread = "";
  socket.setNoDelay(true).on("data", (chunk) => {
    const replies = (unread + chunk.toString("latin1")).split(ending);
    unread = replies.pop();
    for (const reply of replies) waiting.shift()(reply);
  });
  atExit(() => socket.destroy());
  return (command) => {
    socket.write(encode(command) + encode(["ECHO", marker]), "latin1");
    return new Promise((resolve) => waiting.push(resolve));
  };
}

/**
 * A mock of Envoy's Redis filter, which is not packaged, in front of real shards. As Envoy does, it sends all of its
 * clients' commands down one connection to each shard, SELECT too; starts TIME with microseconds; joins the shards'
 * answers to SCAN; and calls itself a cluster in INFO. `received` holds the names of the commands that it got.
 */
export async function startEnvoyMock(shardCount) {
  const shards = await Promise.all(Array.from({ length: shardCount }, () => startRedis()));
  const upstreams = shards.map(({ port }) => sharedUpstream(port));
  const toAll = (command) => Promise.all(upstreams.map((send) => send(command)));
  const received = [];

  async function answer(command) {
    const name = command[0].toUpperCase();
    received.push(name);
    if (name === "PING") return "+PONG\r\n";
    if (name === "TIME") return encode([String(Date.now() * 1000), "0"]);
    if (name === "SELECT") return (await toAll(command))[0];
    if (name === "SCAN") return `*${2 * shardCount}\r\n${(await toAll(command)).map((each) => each.slice(4)).join("")}`;
    if (name === "HELLO" && command.length > 2) return encode(new Error("ERR HELLO options are not supported"));
    if (ENVOY_LACKS.test(name))
      return encode(new Error(`ERR unknown command '${command[0]}', with args beginning with: `));
    if (name === "INFO") {
      const text = (await upstreams[0](command)).replace(/^\$\d+\r\n|\r\n$/g, "");
      return encode(text.replace(/^(process_id|tcp_port):.*\r\n/gm, "").replace(":standalone", ":cluster"));
    }
    const shardOf = (key) => upstreams[Bun.hash.xxHash32(/\{(.+?)\}/.exec(key)?.[1] ?? key) % shardCount];
    if (["DEL", "UNLINK", "EXISTS", "MGET"].includes(name)) {
      const each = await Promise.all(
        command.slice(1).map((key) => shardOf(key)([name === "MGET" ? "GET" : name, key])),
      );
      if (name === "MGET")
        return `*${each.length}\r\n${each.map((reply) => (reply[0] === "-" ? encode(null) : reply)).join("")}`;
      return encode(each.filter((reply) => reply === encode(1)).length);
    }
    const key = command[name.startsWith("EVAL") ? 3 : ["OBJECT", "XINFO", "XGROUP"].includes(name) ? 2 : 1] ?? "";
    return shardOf(key)(command);
  }

  const server = createServer((socket) => {
    let written = Promise.resolve();
    const read = commandReader((command) => {
      const reply = answer(command);
      written = written.then(async () => socket.write(await reply, "latin1"));
    });
    socket
      .setNoDelay(true)
      .on("error", () => {})
      .on("data", read);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.unref().address();
  const client = plainClient({ port });
  async function stop() {
    client.disconnect();
    server.close();
    await Promise.all(shards.map((shard) => shard.stop()));
  }
  return { port, client, stop, shards, received, flags: ["--port", String(port)] };
}
