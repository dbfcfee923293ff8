import type { Reply } from "../../../core/tool.ts";
import type { RedisCall } from "../dialect.ts";
import { isInsidePrefix } from "../guard/check.ts";
import type { Shown } from "../replies.ts";
import type { Fields } from "./info.ts";
import { shapeOf } from "./keyspace/shape.ts";
import { showShort } from "./names.ts";

/** Clients are often named after keys, so under a key prefix a name shows only if it could be such a key. */
export function clientName(name: string | undefined, call: RedisCall): Shown | undefined {
  return name && isInsidePrefix(name, call.settings) ? showShort(call, call.redact(name)) : undefined;
}

/** A line of CLIENT LIST, with what it takes to find the client. */
export function showClient(client: Fields, call: RedisCall): Reply {
  return {
    id: Number(client.id) || undefined,
    address: client.addr,
    name: clientName(client.name, call),
    user: client.user === "default" ? undefined : clientName(client.user, call),
    last_command: client.cmd,
  };
}

export function clientHostOf({ addr = "" }: Fields): string {
  return addr.replace(/:\d+$/, "");
}

/** The connections of one pool: one host, and names that differ only in a number or an id. */
export function clientPoolOf(client: Fields): string {
  return `${clientHostOf(client)} ${shapeOf(client.name ?? "")}`;
}

export function bufferBytesOf({ omem, qbuf, "multi-mem": queued }: Fields): number {
  return Number(omem) + Number(qbuf) + Number(queued ?? 0);
}

const ROLES = { O: "MONITOR client", S: "replica", M: "primary", P: "subscriber", b: "blocked client" };

export function roleOf({ flags = "" }: Fields): string {
  return Object.entries(ROLES).find(([flag]) => flags.includes(flag))?.[1] ?? "client";
}
