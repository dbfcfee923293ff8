import { Failure } from "../../../core/failure.ts";
import type { Finding, NotChecked, Severity } from "../../../core/findings.ts";
import { MB } from "../../../core/format.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Command, Resp } from "../command.ts";
import { ask, type RedisCall } from "../dialect.ts";
import { parseInfo } from "../replies.ts";

/** CLIENT LIST of this many is several MB, and keeps Redis for some tens of milliseconds. */
const MAX_LISTED_CLIENTS = 10_000;

export type Fields = Record<string, string>;
/** A finding, before it is known which check and node it belongs to. */
export type Found = Omit<Finding, "check">;
export type CheckResult = { findings: Finding[]; notChecked: NotChecked[] };

/** One server as the checks see it. Whatever it denies throws Unchecked. */
export type Server = {
  call: RedisCall;
  node: string;
  /** INFO at the end of the window, as one flat record. */
  info(): Promise<Info>;
  /** The same command is sent only once. */
  read(...command: Command): Promise<Exclude<Resp, Error>>;
  /** Undefined for a setting that this version lacks. */
  config(name: string): Promise<string | undefined>;
  clients(): Promise<Fields[]>;
};

export type Info = {
  text: Fields;
  /** NaN for a field that is absent, so that every comparison with it is false. */
  number(field: string, part?: string): number;
  /** How fast a counter rose in the window, per second. */
  rate(field: string, part?: string): number;
};

/** Why a check could not be made. */
export class Unchecked extends Error {}

export function found(severity: Severity, summary: string, evidence: Reply, next: string, advice?: string): Found[] {
  return [{ severity, summary, evidence, next, advice }];
}

/** `a=1,b=2`, as INFO and CLIENT LIST write records. */
export function fieldsOf(text: string, separator = ","): Fields {
  const pairs = text.split(separator).map((pair) => [pair.split("=", 1)[0], pair.slice(pair.indexOf("=") + 1)]);
  return Object.fromEntries(pairs);
}

export function flatInfo(reply: Resp): Fields {
  return Object.assign({}, ...Object.values(parseInfo(String(reply))));
}

function numberIn(text: Fields, field: string, part?: string): number {
  const value = text[field];
  return Number(part && value ? fieldsOf(value)[part] : value);
}

/** The server's error may quote a key or user, so only its kind is kept. */
function refusal(command: Command, error: Error): Error {
  const name = command.slice(0, /^(CONFIG|CLIENT|SLOWLOG|LATENCY|CLUSTER|SENTINEL)$/.test(`${command[0]}`) ? 2 : 1);
  if (/^(BUSY|LOADING) /.test(error.message)) return new Failure("unavailable", error.message);
  const why = error.message.startsWith("NOPERM") ? "is denied to this Redis user" : "is not available on this server";
  return new Unchecked(`${name.join(" ")} ${why}.`);
}

/** Rates are measured over `windowMs`, which starts at the first use of `info`. */
export function serverAt(call: RedisCall, node: string, windowMs: number): Server {
  const replies = new Map<string, Promise<Exclude<Resp, Error>>>();
  let info: Promise<Info> | undefined;
  let clients: Promise<Fields[]> | undefined;

  async function send(command: Command, maxBytes?: number): Promise<Exclude<Resp, Error>> {
    const [reply = null] = await ask(call, [command], { node, db: 0, maxBytes });
    if (reply instanceof Error) throw refusal(command, reply);
    return reply;
  }

  function read(...command: Command): Promise<Exclude<Resp, Error>> {
    const id = command.join(" ");
    if (!replies.has(id)) replies.set(id, send(command));
    return replies.get(id) as Promise<Exclude<Resp, Error>>;
  }

  async function watch(): Promise<Info> {
    const before = flatInfo(await read("INFO", "all"));
    const start = performance.now();
    await Bun.sleep(windowMs);
    const text = flatInfo(await send(["INFO", "all"]));
    const seconds = (performance.now() - start) / 1000;
    return {
      text,
      number: (field, part) => numberIn(text, field, part),
      rate: (field, part) => (numberIn(text, field, part) - (numberIn(before, field, part) || 0)) / seconds,
    };
  }

  async function listClients(): Promise<Fields[]> {
    const connected = Number(flatInfo(await read("INFO", "clients").catch(() => "")).connected_clients);
    if (connected > MAX_LISTED_CLIENTS) throw new Unchecked(`Listing ${connected} clients would stall Redis.`);
    const lines = String(await send(["CLIENT", "LIST"], 16 * MB)).split("\n");
    return lines.filter(Boolean).map((line) => fieldsOf(line, " "));
  }

  return {
    call,
    node,
    read,
    info: () => (info ??= watch()),
    clients: () => (clients ??= listClients()),
    config: async (name) => ((await read("CONFIG", "GET", name)) as Resp[])[1]?.toString(),
  };
}

/** For evidence that a finding can do without. */
export function optional<T>(wanted: Promise<T>): Promise<T | undefined> {
  return wanted.catch((error) => {
    if (error instanceof Unchecked) return undefined;
    throw error;
  });
}
