import type { Command, Resp } from "../command.ts";
import { Dropped, isPassing, notReady, Unsupported } from "../errors.ts";
import { closedAtOnce, connect, type NodeAccess } from "./connect.ts";
import type { Connection } from "./connection.ts";

/** A fault of the link would have to strike this often at the same command, each time just after a PING got through. */
const TRIES = 3;

/**
 * The commands that twemproxy 0.5 passes on. A write cannot be tried out, and one that it hangs up on would look
 * like a write whose outcome is unknown.
 */
const TWEMPROXY_COMMANDS = new Set(
  `APPEND BITCOUNT BITFIELD BITPOS COPY DECR DECRBY DEL DUMP EVAL EVALSHA EXISTS EXPIRE EXPIREAT GEOADD GEODIST GEOHASH
  GEOPOS GEORADIUS GEORADIUSBYMEMBER GEOSEARCH GEOSEARCHSTORE GET GETBIT GETDEL GETEX GETRANGE GETSET HDEL HEXISTS HGET
  HGETALL HINCRBY HINCRBYFLOAT HKEYS HLEN HMGET HMSET HRANDFIELD HSCAN HSET HSETNX HSTRLEN HVALS INCR INCRBY INCRBYFLOAT
  LINDEX LINSERT LLEN LMOVE LPOP LPOS LPUSH LPUSHX LRANGE LREM LSET LTRIM MGET MSET PERSIST PEXPIRE PEXPIREAT PFADD PFCOUNT
  PFMERGE PING PSETEX PTTL RESTORE RPOP RPOPLPUSH RPUSH RPUSHX SADD SCARD SDIFF SDIFFSTORE SET SETBIT SETEX SETNX SETRANGE
  SINTER SINTERSTORE SISMEMBER SMEMBERS SMISMEMBER SMOVE SORT SPOP SRANDMEMBER SREM SSCAN STRLEN SUNION SUNIONSTORE TOUCH
  TTL TYPE UNLINK ZADD ZCARD ZCOUNT ZDIFF ZDIFFSTORE ZINCRBY ZINTER ZINTERSTORE ZLEXCOUNT ZMSCORE ZPOPMAX ZPOPMIN
  ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANGESTORE ZRANK ZREM ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE
  ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION ZUNIONSTORE`.split(/\s+/),
);

/** Some proxies hang up on a command that they lack. This finds those commands, and keeps them from being sent. */
type HangUps = {
  /** Whether the server is known to hang up on any command. */
  exist(): boolean;
  /** Tries each read whose name is new on a connection of its own. Says whether it found one that is lacking. */
  tryOut(reads: Command[]): Promise<boolean>;
  /** Whether a command that is not tried out, such as a write, would end the connection. */
  wouldEnd(command: Command): boolean;
  /** The same connection, on which a lacking command is answered with an error as Redis would answer it. */
  guard(connection: Connection): Connection;
  forget(): void;
};

export function unsupported(name: string): Unsupported {
  return new Unsupported(`This server or proxy lacks the command ${name}.`);
}

export function createHangUps(access: NodeAccess): HangUps {
  const lacking = new Set<string>();
  const trials = new Map<string, Promise<void>>();
  const nameOf = (command: Command): string => String(command[0]);

  async function hangsUpOn(command: Command): Promise<boolean> {
    for (let tries = 0; tries < TRIES; tries++) {
      const connection = await connect(access);
      try {
        const [pong] = await connection.send(0, [["PING"]]).catch((error) => {
          throw error instanceof Dropped ? closedAtOnce(error, access.settings) : error;
        });
        // Redis hangs up after it has said that it has too many clients.
        if (isPassing(pong)) throw notReady(access.address, pong);
        const isDropped = await connection.send(0, [command]).then(
          () => false,
          (error) => error instanceof Dropped,
        );
        if (!isDropped) return false;
      } finally {
        connection.close();
      }
    }
    return true;
  }

  async function tryOne(command: Command): Promise<void> {
    try {
      if (await hangsUpOn(command)) lacking.add(nameOf(command));
    } catch (error) {
      trials.delete(nameOf(command));
      throw error;
    }
  }

  return {
    exist: () => lacking.size > 0,
    async tryOut(reads) {
      const unknown = reads.filter((command) => !TWEMPROXY_COMMANDS.has(nameOf(command)));
      for (const command of unknown) if (!trials.has(nameOf(command))) trials.set(nameOf(command), tryOne(command));
      await Promise.all(unknown.map((command) => trials.get(nameOf(command))));
      return reads.some((command) => lacking.has(nameOf(command)));
    },
    wouldEnd(command) {
      const name = nameOf(command);
      const isTwemproxy = lacking.has("INFO") && lacking.has("MULTI");
      return lacking.has(name) || (isTwemproxy && !TWEMPROXY_COMMANDS.has(name) && !trials.has(name));
    },
    guard: (connection) => ({
      ...connection,
      send(db, commands, limits) {
        if (lacking.size === 0) return connection.send(db, commands, limits);
        const isLacking = commands.map((command) => lacking.has(nameOf(command)));
        const fillIn = (replies: Resp[]): Resp[] => {
          let next = 0;
          return commands.map((command, at) =>
            isLacking[at] ? unsupported(nameOf(command)) : (replies[next++] ?? null),
          );
        };
        const sent = commands.filter((_, at) => !isLacking[at]);
        return connection.send(db, sent, limits).then(fillIn);
      },
    }),
    forget() {
      lacking.clear();
      trials.clear();
    },
  };
}
