import { expect, test } from "bun:test";
import { once } from "node:events";
import { until } from "../../../support/process.ts";
import { connect, runProduct } from "../../../support/product.ts";
import { startProxy } from "../../../support/proxy.ts";
import { SERVERS } from "../../../support/servers.ts";
import { deafClient, fill, findingOf, follow, linesIn, runLine, withRedis } from "./support.ts";

const TOOL = "redis_diagnose";
const together = test.concurrent;
const figure = async (client, name) => new RegExp(`${name}:(\\w+)`).exec(await client.info("all"))[1];

together("after the lines for a slow DEL and FLUSHALL, both free their memory in the background", () =>
  withRedis({ program: SERVERS["Redis 8.8"]() }, async ({ client, call }) => {
    for (const command of [["DEL", "big"], ["FLUSHALL"]]) {
      await fill(client, 300_000, "r('SADD', 'big', 'member' .. i)");
      await client.slowlog("RESET");
      await client.call(...command);
      await follow(findingOf(await call(TOOL, { checks: ["commands"] }), new RegExp(`${command[0]} blocked`)));
      const before = await figure(client, "lazyfreed_objects");
      await fill(client, 1_000, "r('SADD', 'big', 'member' .. i)");
      await client.call(...command);
      await until(async () => (await figure(client, "lazyfreed_objects")) !== before, "a free in the background");
    }
  }),
);

together("after the line for the backlog, a replica that was away resumes", () =>
  withRedis({ config: ["repl-backlog-size 16kb", "repl-diskless-sync no"] }, async ({ client, call, redis }) => {
    async function comeBack() {
      const [id, offset] = [await figure(client, "master_replid"), await figure(client, "master_repl_offset")];
      for (let round = 0; round < 20; round++) await client.set("a", "x".repeat(50_000));
      const replica = deafClient(redis.port, `PSYNC ${id} ${Number(offset) + 1}`);
      let answer = "";
      while (!answer.trim()) answer += (await once(replica.resume(), "data"))[0];
      replica.destroy();
      return answer.trim();
    }
    for (let round = 0; round < 4; round++) expect(await comeBack()).toStartWith("+FULLRESYNC");
    await until(async () => (await figure(client, "connected_slaves")) === "0");
    await follow(findingOf(await call(TOOL, { checks: ["replication"] }), /could not resume/));
    expect(await comeBack()).toStartWith("+CONTINUE");
  }),
);

together("the line for an open server shuts out whoever has no password", () =>
  withRedis({ config: ["protected-mode no"] }, async ({ redis }) => {
    // The server stays on loopback, and only says that it does not.
    const link = await startProxy(redis.port, {
      onReply: (chunk, { client }) => client.write(String(chunk).replace("$9\r\n127.0.0.1", "$9\r\n10.0.0.10")),
    });
    const diagnose = async (...flags) =>
      JSON.parse((await runProduct(["call", TOOL, '{"checks":["config"]}', ...link.flags, ...flags])).stdout);
    await follow(findingOf(await diagnose(), /no password/));
    expect((await diagnose()).code).toBe("unavailable");
    expect((await diagnose("--password", "NEW_PASSWORD")).findings).toEqual([]);
    link.stop();
  }),
);

together("a line never names the user of `acl`, who may not run it", () =>
  withRedis({ program: SERVERS["Redis 8.8"](), config: ["user boss on >word ~* +@all"] }, async ({ client, redis }) => {
    const { stdout } = await runProduct(["acl", ...redis.flags]);
    await client.call(...stdout.trim().split(" "), ">secret-word");
    const { call, close } = await connect([...redis.flags, "--username", "mcp-redis", "--password", "secret-word"]);
    const result = await call(TOOL, { checks: ["persistence"] });
    expect(result.note).toContain("may administer");
    const [line] = linesIn(findingOf(result, /restart loses/).next);
    await runLine(`echo word | ${line.replace("ADMIN_USER", "boss")}`);
    expect(await figure(client, "aof_enabled")).toBe("1");
    await close();
  }),
);

together("a plain list's advice shows both ends, and a consumer clears the finding", () =>
  withRedis({}, async ({ client, call }) => {
    await fill(client, 150, `r('RPUSH', 'jobs', '{"n":' .. i .. ',"enqueued_at":${Date.now() - 7_200_000}}')`);
    const { next, evidence } = findingOf(await call("redis_inspect_queue"), /The list holds 150/);
    const [, tool, option] = /(redis_\w+) shows .* with (\w+)/.exec(next);
    const ends = [await call(tool, { key: evidence.queue }), await call(tool, { key: evidence.queue, [option]: true })];
    expect(ends.map((page) => /\\?"n\\?":(\d+)/.exec(JSON.stringify(page))[1])).toEqual(["1", "150"]);
    while (await client.lpop("jobs"));
    expect((await call("redis_inspect_queue")).findings).toEqual([]);
  }),
);
