import type { Settings } from "../../../config/table.ts";
import { invalid, refused } from "../../../core/failure.ts";
import { readOnlyRefusal } from "../access.ts";
import type { Resource } from "../answers.ts";
import type { Op, UrlParameters } from "../operations.ts";
import { checkAiTask, checkToggle, updatedConfiguration } from "./ai-task.ts";
import { checkChangedValues } from "./ai-task-values.ts";
import { checkDocument, checkWritableId } from "./document.ts";
import { withExactFilter } from "./filter-comparisons.ts";
import { spreadFilterLists } from "./filter-lists.ts";
import { checkIndex } from "./index-definition.ts";
import { guardPatchQuery, guardReadQuery } from "./rql.ts";
import { checkParameters, guardPatch } from "./script.ts";

/** This file is the allow-list: the driver sends only what it makes. No method or route here deletes. */
export type HttpRequest = {
  effect: "read" | "write";
  method: "GET" | "POST" | "PUT" | "PATCH";
  path: string;
  headers?: Record<string, string>;
  body?: string;
  /** A lower limit than usual for the answer. */
  maxBytes?: number;
  /** For the audit line. */
  target?: string;
};

/** What may be fetched with GET. A path that does not start with a slash is inside the database. */
const RESOURCES: Record<Resource, string> = {
  version: "/build/version",
  node: "/cluster/node-info",
  databases: "/databases",
  databaseNames: "/databases",
  cluster: "/cluster/topology",
  topology: "/topology",
  backup: "/periodic-backup/status",
  health: "healthcheck",
  stats: "stats",
  essentialStats: "stats/essential",
  detailedStats: "stats/detailed",
  collections: "collections/stats",
  settings: "admin/configuration/settings",
  document: "docs",
  indexes: "indexes",
  indexStats: "indexes/stats",
  indexErrors: "indexes/errors",
  indexingStatus: "indexes/status",
  tasks: "tasks",
  subscriptions: "subscriptions",
  operations: "operations",
  operation: "operations/state",
};

type Route = Omit<HttpRequest, "body"> & { search?: UrlParameters; body?: unknown };

function ifMatch(changeVector: unknown): Record<string, string> | undefined {
  return changeVector === undefined ? undefined : { "If-Match": `"${changeVector}"` };
}

function routeOf(op: Op, settings: Settings): Route {
  const noAutoIndex = { disableAutoIndexCreation: !settings["ravendb.allow-auto-indexes"] };
  switch (op.kind) {
    case "query": {
      const wait = op.fresh && { WaitForNonStaleResults: true, WaitForNonStaleResultsTimeout: "00:00:10" };
      const { query, parameters } = spreadFilterLists(op.query, op.parameters);
      const Query = withExactFilter(guardReadQuery(query, settings), parameters);
      const body = { Query, QueryParameters: parameters, PageSize: op.pageSize, ...wait };
      const search = { ...noAutoIndex, metadataOnly: op.metadataOnly };
      // A page that is far larger than any reply is not worth parsing. The backend then asks for fewer rows.
      const maxBytes = op.pageSize > 1 ? 1_000_000 + settings["max-reply-bytes"] : undefined;
      return { effect: "read", method: "POST", path: "queries", search, body, maxBytes };
    }
    case "test_patch":
    case "patch": {
      checkWritableId(op.id);
      const body = { Patch: { Script: guardPatch(op.script, settings), Values: checkParameters(op.parameters) } };
      const route = { method: "PATCH", path: "docs", headers: ifMatch(op.changeVector), body, target: op.id } as const;
      if (op.kind === "patch") return { ...route, effect: "write", search: { id: op.id } };
      return { ...route, effect: "read", search: { id: op.id, test: true, debug: true } };
    }
    case "test_patch_by_query":
    case "patch_by_query": {
      const { text, source } = guardPatchQuery(op.query, settings);
      const body = { Query: { Query: text, QueryParameters: checkParameters(op.parameters) } };
      const route = { method: "PATCH", body, target: source } as const;
      // The test has a route of its own: `queries` ignores test=true, and would really run.
      if (op.kind === "test_patch_by_query")
        return { ...route, effect: "read", path: "queries/test", search: { id: op.id } };
      return { ...route, effect: "write", path: "queries", search: { ...noAutoIndex, staleTimeout: "00:00:10" } };
    }
    case "put": {
      checkDocument(op.id, op.document, op.replaces);
      // An empty change vector means that the document must be new.
      const headers = ifMatch(op.replaces?.["@change-vector"] ?? "");
      return {
        effect: "write",
        method: "PUT",
        path: "docs",
        search: { id: op.id },
        headers,
        body: op.document,
        target: op.id,
      };
    }
    case "put_index": {
      checkIndex(op.definition, op.replaces);
      // Unlike admin/indexes, this route takes JavaScript only.
      const body = { Indexes: [op.definition] };
      return { effect: "write", method: "PUT", path: "indexes", body, target: String(op.definition.Name) };
    }
    case "update_ai_task": {
      const { TaskId, TaskType } = op.task;
      const Configuration = updatedConfiguration(op.task, op.changes);
      checkAiTask({ ...op.task, Configuration }, settings);
      checkChangedValues(op.task.Configuration, Configuration);
      const search = { id: TaskId, changeVector: TaskType === "GenAi" ? "DoNotChange" : undefined };
      const body = { ...Configuration, EtlType: TaskType };
      return { effect: "write", method: "PUT", path: "admin/etl", search, body, target: String(Configuration.Name) };
    }
    case "toggle_ai_task": {
      checkToggle(op.task, op.enabled, settings);
      const search = { key: op.task.TaskId, type: op.task.TaskType, disable: !op.enabled };
      const target = String(op.task.Configuration.Name);
      return { effect: "write", method: "POST", path: "admin/tasks/state", search, target };
    }
    default:
      if (!Object.hasOwn(RESOURCES, op.kind)) throw refused("The operation is not known.");
      return { effect: "read", method: "GET", path: RESOURCES[op.kind], search: op.search };
  }
}

function databasePath(database: string | undefined): string {
  if (!database) throw invalid("No database is chosen.", "Call read_databases, then use_connection with one of them.");
  // A URL would read dots alone as a way out of /databases.
  if (/^\.+$/.test(database)) throw invalid("That is no database name.", "Call read_databases.");
  return `/databases/${encodeURIComponent(database)}/`;
}

/** Checks an operation and makes its request, or throws a refusal. */
export function requestOf(op: Op, database: string | undefined, settings: Settings): HttpRequest {
  const refusal = !Object.hasOwn(RESOURCES, op.kind) && op.kind !== "query" && readOnlyRefusal(settings);
  if (refusal) throw refusal;
  const { path, search = {}, body, ...rest } = routeOf(op, settings);
  const pairs = Object.entries(search).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  const prefix = path.startsWith("/") ? "" : databasePath(database);
  return {
    ...rest,
    path: `${prefix}${path}${pairs.length > 0 ? "?" : ""}${pairs.join("&")}`,
    body: JSON.stringify(body),
  };
}
