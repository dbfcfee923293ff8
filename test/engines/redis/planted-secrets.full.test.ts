import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { encode } from "@msgpack/msgpack";
import { Queue, Worker } from "bullmq";
import { allPages, range } from "../../support/paging.ts";
import { tempFolder, until } from "../../support/process.ts";
import { runProduct } from "../../support/product.ts";
import { createRandom, leaksIn, secretKeyNames, secretsByForm, secretsByName } from "../../support/secrets.ts";
import { keepDoing, useRedis } from "../../support/world.ts";

const world = useRedis([], { args: ["--slowlog-log-slower-than", "0"] });
const random = createRandom("planted");
const json = JSON.stringify;
const [forms, named, keyNames] = [secretsByForm(random), secretsByName(random), secretKeyNames(random)];
const SECRETS = [
  ...forms.map(({ secret }) => secret),
  ...named.map(([, value]) => value),
  ...keyNames.map(({ secret }) => secret),
];
const texts = [...forms, ...keyNames].map(({ text }) => text);
/** Every secret, as the one member of an object. */
const objects = [...texts.map((note) => ({ note })), ...named.map((pair) => Object.fromEntries([pair]))];

function counted(start, text, size) {
  const bytes = Buffer.from(text);
  const length = Buffer.alloc(size);
  length[size === 4 ? "writeUInt32LE" : "writeUInt16BE"](bytes.length);
  return Buffer.concat([Buffer.from(start, "hex"), length, bytes]);
}

const ENCODINGS = {
  json,
  nested: (object) => json({ body: json(object) }),
  gzip: (object) => gzipSync(json(object)),
  zstd: (object) => zstdCompressSync(json(object)),
  brotli: (object) => brotliCompressSync(json(object)),
  base64: (object) => deflateSync(json(object)).toString("base64"),
  msgpack: (object) => Buffer.from(encode(object)),
  java: (object) => counted("aced000574", json(object), 2),
  pickle: (object) =>
    Buffer.concat([
      Buffer.from("80027d", "hex"),
      ...Object.entries(object)[0].map((text) => counted("58", text, 4)),
      Buffer.from("s."),
    ]),
  php: (object) =>
    `a:1:{${Object.entries(object)[0]
      .map((text) => `s:${Buffer.byteLength(text)}:"${text}";`)
      .join("")}}`,
};

/** Gives the keys that hold secrets in their values. */
async function plant(client) {
  const batch = client.pipeline();
  const keys = [];
  const put = (command, key, ...args) => {
    keys.push(key);
    batch.call(command, key, ...args);
  };
  for (const [name, write] of Object.entries(ENCODINGS)) {
    const values = objects.map(write);
    for (const [at, value] of values.entries())
      batch.set(`one:${name}:${at}`, value).xadd(`stream:${name}`, "*", "data", value);
    keys.push(`stream:${name}`, `one:${name}:${random.below(values.length)}`);
    put("RPUSH", `list:${name}`, ...values);
    put("SADD", `set:${name}`, ...values);
    put("ZADD", `zset:${name}`, ...values.flatMap((value) => [1, value]));
    put("HSET", `hash:${name}`, ...values.flatMap((value, at) => [`f${at}`, value]));
  }
  put("HSET", "hash:named", ...named.flat(), ...texts.flatMap((text) => [text, "as a name"]));
  put("XADD", "stream:named", "*", ...named.flat());
  put("SET", "document", json({ objects }));
  // Each secret lies across a place where a preview, a finding or a page cuts.
  for (const cut of [60, 100, 120, 200, 300, 600, 2_000, 4_000])
    put("RPUSH", `cut:${cut}`, ...texts.map((text) => `${". ".repeat((cut - 20) / 2)}${text} end`));
  for (const [name, value] of named) put("SET", `user:7:${name}`, value);
  for (const text of texts)
    for (const lead of ["", `${"x:".repeat(90)}`]) batch.set(`${lead}name:${text}`, "v".repeat(lead ? 1 : 150_000));
  for (const { text } of keyNames) batch.hset(text, "user", "7").rpush(`${text}:events`, range(1_100, String));
  batch
    .xgroup("CREATE", "stream:json", "workers", "0")
    .xreadgroup("GROUP", "workers", texts.at(-1), "STREAMS", "stream:json", ">");
  expect((await batch.exec()).filter(([error]) => error)).toEqual([]);

  const connection = { host: "127.0.0.1", port: world.redis.port };
  const queue = new Queue("mail", { connection });
  await queue.addBulk(
    texts.map((text, at) => ({ name: "send", data: { text, ...objects.at(-1 - (at % named.length)) } })),
  );
  const fail = async ({ data, id }) =>
    Promise.reject(new Error(`${"cannot send ".repeat(id % 20)}to ${data.text} now`));
  const worker = new Worker("mail", fail, { connection });
  await until(async () => (await queue.getFailedCount()) === texts.length);
  await Promise.all([worker.close(), queue.close()]);
  return keys;
}

const RAW_READS = {
  string: ["GET K", "MGET K none", "DUMP K"],
  hash: ["HGETALL K", "HVALS K", "HKEYS K", "HSCAN K 0 COUNT 200", "HRANDFIELD K 99 WITHVALUES"],
  list: ["LRANGE K 0 -1", "LINDEX K 3"],
  set: ["SMEMBERS K", "SSCAN K 0 COUNT 200"],
  zset: ["ZRANGE K 0 -1 WITHSCORES"],
  stream: ["XRANGE K - +", "XINFO STREAM K FULL"],
};
const PATHS = ["", "/note", "/body", "/f3", "/objects/40", ...named.map(([name]) => `/${name}`)];

test("secrets of every kind, in every type, encoding and key name, are in no tool's output", async () => {
  const { client } = world;
  const keys = await plant(client);
  const product = await world.open(["--confirm-all-writes"]);
  const outputs = [];
  const succeeded = new Set();
  async function call(tool, args = {}) {
    const result = await product.call(tool, args);
    outputs.push({ tool, args, result });
    if (result.ok) succeeded.add(tool);
    return result;
  }
  const pages = (tool, args) => allPages(call, tool, args);
  async function write(tool, args) {
    await call("preview_write", { tool, arguments: args });
    const asked = await call(tool, args);
    const done = asked.confirmation_token
      ? await call(tool, { ...args, confirmation_token: asked.confirmation_token })
      : asked;
    if (!done.undo_id || tool === "redis_undo") return;
    for (const decode of [false, true]) await call("redis_undo", { undo_id: done.undo_id, show: true, decode });
    await call("redis_undo");
    await write("redis_undo", { undo_id: done.undo_id });
  }

  const listed = (await pages("redis_scan_keys", { count: 37 })).flatMap((page) => page.keys);
  const maskedKeys = listed.filter((key) => key.includes("[masked:"));
  expect(maskedKeys.length).toBeGreaterThan(2 * texts.length);
  await pages("redis_scan_keys", { value_contains: "note" });
  for (const key of maskedKeys)
    await Promise.all([call("redis_describe_key", { key }), call("redis_get_value", { key, count: 3 })]);
  for (const decode of [false, true]) {
    await pages("redis_get_value", { keys: listed.filter((key) => key.startsWith("one:")), decode });
    for (const key of keys) await pages("redis_get_value", { key, decode, count: 31 });
  }
  for (const path of PATHS) await call("redis_get_value", { key: "document", path });
  for (const [field] of named) await call("redis_get_value", { key: "hash:named", field });
  for (const key of keys) {
    for (const command of RAW_READS[await client.type(key)])
      await call("redis_query", { command: command.replace("K", key) });
    for (const path of ["", "/note"]) await call("redis_find", { key, group_by: path, select: [path], count: 100 });
    await call("redis_inspect_queue", { key });
  }
  await call("redis_query", { command: "SCAN 0 MATCH *name:* COUNT 2000" });
  for (const path of PATHS) {
    for (const pattern of ["one:*", "hash:*", "user:7:*"])
      await call("redis_find", { pattern, group_by: path, select: [path], count: 100 });
  }
  await call("redis_find", { pattern: "*sess*" });
  for (const tool of ["redis_health", "redis_info", "redis_diagnose", "redis_inspect_queue", "redis_job"])
    await call(tool);
  await call("redis_inspect_queue", { key: "mail" });
  for (const pattern of ["*", "name:*", "x:*", "*sess*", "hash:*"])
    await call("redis_analyze_keyspace", { pattern, count: 50 });

  const stop = keepDoing((round) => {
    const text = texts[round % texts.length];
    const message = Object.values(ENCODINGS)[round % 7](objects[round % objects.length]);
    return client
      .pipeline()
      .get(`name:${text.slice(0, 400)}x`)
      .exists(`name:${text}`)
      .publish(`to:${text}`, message)
      .exec()
      .then(() => Bun.sleep(5));
  });
  await Promise.all(
    ["traffic", "channels", "clients"].map((what) => call("redis_watch", { what, seconds: 1 })),
  ).finally(stop);

  const [, session] = maskedKeys.filter((key) => key.startsWith("spring")).sort();
  for (const key of [...keys.filter((each) => /json|gzip|pickle|named|cut|user:7:p/.test(each)), session])
    await write("redis_delete_key", { key });
  await write("redis_set_string", { key: "document", value: "new" });
  await write("redis_set_json", { key: "document", path: "/objects", value: "1" });
  await write("redis_set_hash", { key: "hash:named", fields: named.map(([field]) => ({ field, value: "new" })) });
  await write("redis_set_list", { key: "cut:200", values: ["new"], replace: true });
  await write("redis_set_zset", { key: "zset:json", members: [{ member: "new", score: 1 }], replace: true });
  await write("redis_add_to_stream", { key: "stream:gzip", fields: { f: "new" }, max_len: 1 });
  await write("redis_rename_key", { key: session, new_key: `old:${session}` });
  for (const command of [
    "LPOP cut:200 50",
    "SPOP set:php 50",
    "HDEL hash:named password token",
    "GETDEL user:7:password",
    "LTRIM list:msgpack 0 0",
  ])
    await write("redis_execute", { command });
  await write("redis_delete_by_pattern", { pattern: "*name:*" });
  await write("redis_expire_by_pattern", { pattern: "*sess*", ttl_seconds: 9_999 });
  const offered = (await product.client.listTools()).tools.map(({ name }) => name);
  for (const action of ["remove", "retry"]) await write("redis_repair_queue", { key: "mail", action });
  await write("redis_repair_queue", { key: "stream:json", action: "retry", stale_seconds: 1 });
  await write("redis_bulk", { action: "delete", pattern: "*name:*" });
  await write("redis_bulk", { action: "expire", pattern: "*sess*", ttl_seconds: 9_999 });
  await write("redis_bulk", { action: "rename", pattern: "name:*", from_prefix: "name:", to_prefix: "was:" });
  await write("redis_bulk", { action: "copy", pattern: "*reset*", to_db: 1 });
  for (const { job_id } of (await call("redis_job")).jobs) await call("redis_job", { job_id });

  const cwd = tempFolder();
  const report = await runProduct(["report", ...world.redis.flags], { cwd });
  outputs.push({ tool: "report", result: [report, readFileSync(join(cwd, "redis-report.html"), "utf8")] });
  outputs.push({ tool: "the log", result: product.stderr() });

  // The search does find the secrets where they are shown.
  const unmasked = await (await world.open(["--mask", "off"])).call("redis_get_value", { key: "list:json" });
  expect(leaksIn(json(unmasked), SECRETS)).toEqual(SECRETS);
  // A new tool must be given calls above. Only reveal_secret is meant to show a secret.
  expect(offered.filter((name) => !succeeded.has(name))).toEqual(["reveal_secret"]);
  const leaks = outputs
    .map(({ tool, args, result }) => ({ tool, args, leaks: leaksIn(json(result), SECRETS), result }))
    .filter((each) => each.leaks.length > 0);
  expect(
    leaks.map(({ tool, args, leaks: [first] }) => `${tool} ${json(args)?.slice(0, 100)} shows ${first.slice(0, 40)}`),
  ).toEqual([]);
}, 300_000);

test("no page of a string of 100 MB shows a part of a secret", async () => {
  const [total, pageChars] = [100_000_000, 4_000_000];
  const value = Buffer.alloc(total, "lorem ipsum ");
  // A mask moves the end of its page, so each secret is planted just before the next page is read.
  await world.client.set("huge", value);
  const { call } = await world.open([
    "--max-value-chars",
    String(pageChars - 10_000),
    "--max-reply-bytes",
    String(pageChars),
  ]);
  const planted = [...forms.map(({ text }) => text), json({ password: SECRETS.at(-1).repeat(9_000) })].toReversed();
  let [masks, count] = [0, 0];
  for (let page = { offset: 0 }, next = 0; !page.finished; count++) {
    const text = planted[count];
    const at = next + pageChars - 10_000 - Math.min(text.length - 6, 12 + count);
    if (at < total) await world.client.setrange("huge", at, ` ${text} `);
    page = await call("redis_get_value", { key: "huge", cursor: page.next_cursor });
    expect(leaksIn(page.value.slice(0, 9_000) + page.value.slice(-9_000), SECRETS)).toEqual([]);
    masks += page.masked ?? 0;
    next = Number(page.next_cursor.split(".")[0]);
  }
  expect(masks).toBeGreaterThanOrEqual(24);
}, 120_000);
