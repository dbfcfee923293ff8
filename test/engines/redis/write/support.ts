import { startProxy } from "../../../support/proxy.ts";

/** A user who may do everything but run scripts, so that writes go through WATCH. Gives the product's flags. */
export async function withoutScripts(client) {
  await client.acl("SETUSER", "watcher", "on", ">watcher-secret", "~*", "+@all", "-@scripting");
  return ["--username", "watcher", "--password", "watcher-secret"];
}

/**
 * A proxy that runs `proxy.meddle()` to its end before it passes on each request, so that the keys are different at
 * every step of a write: never still, on a machine of any speed.
 */
export async function meddlingProxy(port) {
  let turn = Promise.resolve();
  const proxy = await startProxy(port, {
    meddle: undefined,
    onRequest(chunk, { upstream }) {
      turn = turn.then(() => proxy.meddle?.(chunk)).then(() => upstream.write(chunk));
    },
  });
  return Object.assign(proxy, {
    async during(meddle, work) {
      proxy.meddle = meddle;
      try {
        return await work();
      } finally {
        proxy.meddle = undefined;
        await turn;
      }
    },
  });
}

/** Writes of every kind of record. `$t` is a new token, and `$old` one that the keys start with. */
export const WRITES = `
SET s $t | DEL s | GETDEL s | APPEND s ,$t | MSET s $t s2 $t | RENAME s s2 | RENAME l z | DEL h l | EXPIRE h 0
EXPIRE l 9000 | PERSIST h | INCRBY n 5 | HINCRBY h n 2 | HSET h f1 $t f9 $t | HDEL h f1 f2 | HDEL h f1 f2 f3
LPUSH l $t $t | RPUSH l $t | LPOP l | RPOP l 2 | LTRIM l 1 -2 | LTRIM l 0 1 | LSET l 1 $t | LREM l 0 l$old
LINSERT l BEFORE l$old $t | LMOVE l l2 LEFT RIGHT | RPOPLPUSH l l | SADD m $t | SREM m m$old | SPOP m 2
SMOVE m m2 m$old | SINTERSTORE m m m2 | ZADD z 5 $t | ZREM z z$old | ZPOPMIN z 2 | ZREMRANGEBYRANK z 0 2
ZREMRANGEBYSCORE z 2 9 | XADD x * f $t | XDEL x 1-0 | XTRIM x MAXLEN 1 | XACK x g 1-0`
  .trim()
  .split(/ \| |\n/);

/** Every stored value is a token that stands nowhere else. */
export function loadTokens(client) {
  const tokens = (kind) => [1, 2, 3, 4, 5].map((index) => `${kind}_t${index}`);
  return client
    .pipeline()
    .flushall()
    .mset("s", "s_t1", "s2", "s_t2", "n", 10)
    .hset("h", "f1", "h_t1", "f2", "h_t2", "f3", "h_t3")
    .pexpireat("h", 4102444800000)
    .rpush("l", tokens("l"))
    .sadd("m", tokens("m"))
    .zadd("z", ...tokens("z").flatMap((member, score) => [score, member]))
    .xadd("x", "1-0", "f", "x_t1")
    .xadd("x", "2-0", "f", "x_t2")
    .xgroup("CREATE", "x", "g", 0)
    .xreadgroup("GROUP", "g", "worker", "STREAMS", "x", ">")
    .exec();
}

export function lineOf(template, random) {
  let count = 0;
  return template
    .replaceAll("$t", () => `mine_t${count++}`)
    .replaceAll("$old", () => `_t${1 + Math.floor(random() * 5)}`);
}

const CONTENT = {
  string: (client, key) => client.get(key),
  hash: (client, key) => client.hgetall(key),
  list: (client, key) => client.lrange(key, 0, -1),
  set: async (client, key) => (await client.smembers(key)).sort(),
  zset: (client, key) => client.zrange(key, 0, -1, "WITHSCORES"),
  stream: (client, key) => Promise.all([client.xrange(key, "-", "+"), client.xpending(key, "g")]),
};

/** Each key's content, and whether it expires. */
export async function contentsOf(client) {
  const read = async (key) => [key, [await CONTENT[await client.type(key)](client, key), (await client.pttl(key)) > 0]];
  return Object.fromEntries(await Promise.all((await client.keys("*")).map(read)));
}
