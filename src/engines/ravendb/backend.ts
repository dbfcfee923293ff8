import type { SecureContextOptions } from "node:tls";
import type { Environment } from "../../config/resolve.ts";
import type { Backend, WriteTerms } from "../../core/engine.ts";
import { asFailure, Failure, refused } from "../../core/failure.ts";
import type { Log } from "../../core/log.ts";
import type { Reply } from "../../core/tool.ts";
import type { Op, Raven, ReadOp } from "./dialect.ts";
import { createCluster, TooLarge } from "./driver/cluster.ts";
import { PREVIEW_AGAIN } from "./driver/errors.ts";
import { createHttp } from "./driver/http.ts";
import { awaitOperation } from "./driver/operation.ts";
import { type Request, requestOf } from "./guard/routes.ts";

type Scope = Raven["scope"];
type Options = {
  certificates: SecureContextOptions | undefined;
  isOurs(database: string): boolean;
  /** An environment that has an address. */
  addressed: string | undefined;
};
const LIST_DATABASES: ReadOp = { kind: "get", resource: "databases", search: { namesOnly: "true" } };
const DESCRIBE_TIMEOUT_MS = 8_000;

export function openBackend({ name, settings }: Environment, log: Log, options: Options): Backend<Raven> {
  const urls = settings["ravendb.urls"];
  if (urls.length === 0) {
    const hint = options.addressed
      ? `Call use_connection with the environment ${options.addressed}, or set RAVENDB_DEFAULT_ENV=${options.addressed} to start there.`
      : "Call read_environments, then use_connection with an environment that has one.";
    throw new Failure("unavailable", `The environment ${name} has no RavenDB address.`, hint);
  }
  const timeoutMs = settings["ravendb.timeout-ms"];
  const http = createHttp(options.certificates, timeoutMs);
  const cluster = createCluster(urls, http);
  const defaultDatabase = settings["ravendb.database"] || settings["ravendb.fallback-database"] || undefined;

  function guarded(op: Op, { database }: Scope): Request {
    return requestOf(op, database, settings);
  }

  function checkRead(op: ReadOp, scope: Scope): Raven["checkedRead"] {
    const request = guarded(op, scope);
    if (request.effect !== "read") throw refused("This tool only reads, and the operation would write.");
    return { op, request, scope };
  }

  async function read({ op, request, scope }: Raven["checkedRead"], signal?: AbortSignal): Promise<Reply | undefined> {
    try {
      const { url, answer } = await cluster.read(request, signal);
      return op.kind === "get" && op.resource === "version" ? { ...answer, Url: url } : answer;
    } catch (error) {
      if (!(error instanceof TooLarge) || op.kind !== "query" || op.pageSize <= 1) throw error;
      const pageSize = Math.ceil(op.pageSize / 6);
      return { CutToRows: pageSize, ...(await read(checkRead({ ...op, pageSize }, scope), signal)) };
    }
  }

  async function commit({ op, request, scope }: Raven["checkedWrite"], terms: WriteTerms): Promise<Reply | undefined> {
    const get = (resource: "health" | "operation", id?: number): Request =>
      guarded({ kind: "get", resource, search: { id } }, scope);
    // A write is never sent twice, so a read finds it a live node first.
    const { url } = await cluster.read(get("health"), terms.signal);
    for (const condition of op.requires ?? []) {
      const { answer } = await cluster.read(guarded(condition.read, scope), terms.signal, [url]);
      if (!condition.holds(answer))
        throw new Failure("conflict", `${condition.otherwise} Nothing changed.`, PREVIEW_AGAIN);
    }
    const answer = await cluster.write(request, url);
    if (!answer) throw new Failure("conflict", "What was previewed no longer exists. Nothing changed.", PREVIEW_AGAIN);
    if (op.kind !== "patch_by_query") return answer;
    const state = get("operation", answer.OperationId as number);
    const readState = async (): Promise<Reply | undefined> => (await cluster.read(state, undefined, [url])).answer;
    return { ...answer, ...(await awaitOperation(readState, timeoutMs, terms)) };
  }

  async function databases(): Promise<string[]> {
    return (await read(checkRead(LIST_DATABASES, {}), AbortSignal.timeout(DESCRIBE_TIMEOUT_MS)))?.Databases as string[];
  }

  return {
    scope: (_, chosen) => ({ database: chosen && options.isOurs(chosen) ? chosen : defaultDatabase }),
    checkRead,
    checkWrite(op, scope) {
      const request = guarded(op, scope);
      return { op, request, scope, names: [op.kind], keys: request.target === undefined ? [] : [request.target] };
    },
    read: (checked, { signal }) => read(checked, signal),
    async write(checked, terms) {
      if (!terms.confirmed) throw refused("Every RavenDB write needs a confirmed preview.");
      return { answer: await commit(checked, terms) };
    },
    async describe() {
      const known = { urls, default_database: defaultDatabase, read_only: settings["ravendb.read-only"] || undefined };
      try {
        return { ...known, reachable: true, databases: await databases() };
      } catch (error) {
        return { ...known, reachable: false, error: log.redact(asFailure(error).message) };
      }
    },
    // A server that cannot be reached must not stop a switch.
    hasDatabase: (wanted) =>
      databases()
        .then((names) => names.some((each) => each.toLowerCase() === wanted.toLowerCase()))
        .catch(() => true),
    close: http.close,
  };
}
