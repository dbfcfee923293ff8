import type { Command } from "../command.ts";
import type { Features } from "../driver/features.ts";
import type { Look } from "./look.ts";

/** Gives the key the expiry time that it had when it was looked at. */
export function sameExpiryAgain({ key, expiresAt, now }: Look, features: Features): Command[] {
  if (expiresAt === 0) return [];
  // Without the server's clock, only the time that is left can be trusted.
  const hasClock = features.expireAt && (features.expireTime || features.time);
  return [hasClock ? ["PEXPIREAT", key, String(expiresAt)] : ["PEXPIRE", key, String(Math.max(expiresAt - now, 1))]];
}

/** One of our commands as this server understands it. The reply to the first stands for it. */
export function forThisServer(command: Command, features: Features, look: Look | undefined): Command[] {
  const [name, key = "", value = "", option] = command;
  // DEL frees a large value while every other client waits.
  if (name === "DEL" || name === "UNLINK") {
    const wanted = features.unlink ? "UNLINK" : "DEL";
    return [name === wanted ? command : command.with(0, wanted)];
  }
  if (name !== "SET" || option !== "KEEPTTL" || features.keepTtl || !look) return [command];
  return [["SET", key, value], ...sameExpiryAgain(look, features)];
}
