import type { Settings } from "../../../config/table.ts";
import { isRecord } from "../../../core/arguments.ts";
import { readBounded } from "../../../core/bounded-body.ts";
import { asFailure, Failure, type FailureCode } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";

type Admin = (operation: string, request: Reply, signal: AbortSignal, writes?: boolean) => Promise<Reply>;

const TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 32 * 1024 * 1024;
const VERIFY_TIMEOUT_MS = 600_000;
/** multiadmin's own limit on a verification, which goes on after its caller has left. */
const VERIFY_LIMIT_MS = 3_600_000;
const CODE_NAMES = `ok canceled unknown invalid_argument deadline_exceeded not_found already_exists permission_denied
  resource_exhausted failed_precondition aborted out_of_range unimplemented internal unavailable data_loss
  unauthenticated`.split(/\s+/);
/** After any other error, a write may have happened. */
const NOTHING_DONE =
  /^(invalid_argument|not_found|permission_denied|failed_precondition|unimplemented|unauthenticated)$/;
const NEVER_SENT = /^(ConnectionRefused|ECONNREFUSED|ENOTFOUND|FailedToOpenSocket)$|CERT/;
const FAILURE_CODES: Record<string, FailureCode> = {
  deadline_exceeded: "timeout",
  unavailable: "unavailable",
  unauthenticated: "unavailable",
};

function unknownOutcome(message: string, fields?: Reply): Failure {
  const hint = "Call cluster_status or list_backups to see what happened, before asking again.";
  return new Failure("outcome_unknown", `${message} It may have taken effect, and was not sent again.`, hint, fields);
}

function fixFor(status: number): string {
  if (status === 401) return "The operator must set a valid postgres.admin-token.";
  if (status === 404)
    return "The operator must check postgres.admin-url, and that multiadmin's --service-map has grpc-multiadmin.";
  return `HTTP ${status} may come from a proxy or another server. The operator must check postgres.admin-url, HTTP_PROXY and NO_PROXY.`;
}

function refusal(operation: string, status: number, body: unknown, writes: boolean): Failure {
  const { code, message }: Reply = isRecord(body) ? body : {};
  const name = typeof code === "number" ? CODE_NAMES[code] : typeof code === "string" ? code : undefined;
  const said = name
    ? `multiadmin answered ${operation} with ${name}: ${message ?? ""}.`
    : `The request for ${operation} got HTTP ${status}, and no answer of multiadmin's API.`;
  const fields = { admin_code: name };
  const isRefused = name ? NOTHING_DONE.test(name) : status >= 300 && status < 500;
  if (writes && !isRefused) return unknownOutcome(said, fields);
  const hint = name && status !== 401 ? undefined : fixFor(status);
  return new Failure(FAILURE_CODES[name ?? "unavailable"] ?? "server_error", said, hint, fields);
}

/** Speaks Connect with JSON, whose paths are the same in every known version. No request is ever repeated. */
export function createAdmin(settings: Settings): Admin {
  const token = settings["postgres.admin-token"].trim();
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };

  const send: Admin = async (operation, request, signal, writes = false) => {
    const timeout = AbortSignal.timeout(operation === "VerifyBackups" ? VERIFY_TIMEOUT_MS : TIMEOUT_MS);
    const options = { method: "POST", headers, body: JSON.stringify(request), redirect: "manual" as const };
    // A write gets a new connection, since a request on one that has gone stale could be sent twice.
    const transport = { signal: AbortSignal.any([signal, timeout]), keepalive: !writes, timeout: false };
    let response: Response;
    let text: string | undefined;
    try {
      const url = `${settings["postgres.admin-url"]}/multiadmin.MultiadminService/${operation}`;
      response = await fetch(url, { ...options, ...transport });
      text = (await readBounded(response.body, MAX_REPLY_BYTES))?.toString();
    } catch (error) {
      const { code, name }: Reply = isRecord(error) ? error : {};
      const said = `multiadmin did not answer ${operation} (${typeof code === "string" ? code : name}).`;
      if (writes && !NEVER_SENT.test(String(code))) throw unknownOutcome(said);
      if (transport.signal.aborted) throw new Failure("timeout", said);
      throw new Failure("unavailable", said, "The operator must check multiadmin and postgres.admin-url.");
    }
    if (text === undefined) {
      const said = `The reply to ${operation} (HTTP ${response.status}) is larger than 32 MB.`;
      throw writes
        ? unknownOutcome(said)
        : new Failure("server_error", said, "The operator must check postgres.admin-url.");
    }
    const body = await Promise.try(JSON.parse, text).catch(() => undefined);
    if (response.ok && isRecord(body)) return body;
    throw refusal(operation, response.status, body, writes);
  };

  const verifyingUntil = new Map<string, number>();
  return async (operation, request, signal, writes) => {
    if (operation !== "VerifyBackups") return send(operation, request, signal, writes);
    const shard = JSON.stringify(request);
    if (Date.now() < (verifyingUntil.get(shard) ?? 0)) {
      throw new Failure("conflict", "An earlier verification of this shard may still be running.", "Try again later.");
    }
    verifyingUntil.set(shard, Date.now() + VERIFY_LIMIT_MS);
    let mayStillRun = false;
    try {
      return await send(operation, request, signal);
    } catch (error) {
      mayStillRun = asFailure(error).code === "timeout";
      throw error;
    } finally {
      if (!mayStillRun) verifyingUntil.delete(shard);
    }
  };
}
