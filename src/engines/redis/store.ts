import type { Environment } from "../../config/resolve.ts";
import { Failure } from "../../core/failure.ts";
import type { Log } from "../../core/log.ts";
import type { Command, Resp } from "./command.ts";
import { createDriver } from "./driver/driver.ts";

const MAX_REPLY_BYTES = 256 * 1024 * 1024;

type RedisStore = { send(commands: Command[]): Promise<Resp[]>; close(): void };

/**
 * Redis as a cache of this program's own, outside the guard. A command's key must be its first argument, and the
 * command must be safe to run twice.
 */
export function openStore({ settings, faults }: Environment, log: Log): RedisStore {
  if (faults.redis) throw new Failure("unavailable", faults.redis);
  const driver = createDriver(settings, log);
  const db = settings["redis.database"];
  return {
    send: (commands) =>
      driver.read({ db, commands, keyOf: (index) => commands[index]?.[1], maxBytes: MAX_REPLY_BYTES }),
    close: driver.close,
  };
}
