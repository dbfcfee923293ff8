import * as v from "valibot";
import { asFailure, invalid } from "../../../core/failure.ts";
import { flag, integer, oneOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import type { ServerSetting } from "../answers.ts";
import { type RavenCall, type RavenTool, tool } from "../dialect.ts";
import { compact, without } from "../json.ts";
import { HIDDEN, hideSecrets } from "../secrets.ts";
import { get } from "./fetch.ts";
import { statsTool } from "./server.ts";

function databaseOf({ scope }: RavenCall): string {
  if (!scope.database) throw invalid("No database is chosen.", "Call read_databases, then use_connection.");
  return scope.database;
}

function secondsSince(time: unknown): number | null {
  return typeof time === "string" ? Math.round((Date.now() - Date.parse(time)) / 1000) : null;
}

function effectiveSetting({ Metadata, ServerValues, DatabaseValues }: ServerSetting): Reply & { key: string } {
  const [database, server] = [DatabaseValues, ServerValues].map((values) =>
    Object.values(values ?? {}).find((each) => each.HasValue),
  );
  const value = (database ?? server)?.Value ?? Metadata.DefaultValue;
  const source = database ? "database" : server ? "server" : "default";
  const isHidden = Metadata.IsSecured && (source !== "default" || value !== null);
  return { key: Metadata.Keys[0], value: isHidden ? HIDDEN : value, source };
}

const readDatabaseHealth = tool({
  name: "read_database_health",
  description: "Probe RavenDB: whether the server and the database answer, and how fast.",
  input: {},
  effect: "read",
  async run(_, call) {
    const { FullVersion, Url } = await get(call, "version");
    const start = performance.now();
    await get(call, call.scope.database ? "health" : "version");
    const latency = Number((performance.now() - start).toFixed(1));
    const hint = call.scope.database ? undefined : "No database is chosen. Call read_databases, then use_connection.";
    return { healthy: true, version: FullVersion, target: Url, latency_ms: latency, hint };
  },
});

const readOngoingTasks = tool({
  name: "read_ongoing_tasks",
  description:
    "Every RavenDB task (ETL, replication, backup, subscription, AI) with its state, and running operations such as a patch by query.",
  input: {},
  effect: "read",
  async run(_, call) {
    const operations = get(call, "operations").then(
      ({ Results = [] }) => Results.filter((each) => each.State.Status === "InProgress"),
      (error) => ({ error: asFailure(error).message }),
    );
    const answer = await get(call, "tasks");
    const tasks = (answer.OngoingTasks ?? []).map((task) => compact(without(task, ["Configuration"])));
    return hideSecrets({ tasks, replication_hubs: answer.PullReplications, operations: await operations }, call.redact);
  },
});

const readSubscriptions = tool({
  name: "read_subscriptions",
  description: "RavenDB subscriptions, with how long ago a worker last connected and last acknowledged a batch.",
  input: {},
  effect: "read",
  async run(_, call) {
    const subscriptions = ((await get(call, "subscriptions")).Results ?? []).map((each) => ({
      id: each.SubscriptionId,
      name: each.SubscriptionName,
      query: each.Query,
      disabled: each.Disabled,
      workers: each.Connections?.length,
      lastBatchAckTime: each.LastBatchAckTime,
      lastClientConnectionTime: each.LastClientConnectionTime,
      seconds_since_ack: secondsSince(each.LastBatchAckTime),
      seconds_since_connection: secondsSince(each.LastClientConnectionTime),
    }));
    return { subscriptions };
  },
});

const readBackupStatus = tool({
  name: "read_backup_status",
  description:
    "The last run of each periodic RavenDB backup: times, durations, errors and upload size for each destination.",
  input: { taskId: v.optional(integer("Default: all backup tasks")) },
  effect: "read",
  async run({ taskId }, call) {
    const all = ((await get(call, "tasks")).OngoingTasks ?? []).filter((task) => task.TaskType === "Backup");
    const tasks = all.filter((task) => taskId === undefined || task.TaskId === taskId);
    if (taskId !== undefined && tasks.length === 0)
      throw invalid("No backup task has that id.", "Call again without taskId.");
    const backups = tasks.map(async (task) => {
      const { Status } = await get(call, "backup", { name: databaseOf(call), taskId: task.TaskId });
      return { ...compact(task), last_run: Status ? compact(Status) : null };
    });
    return { backups: hideSecrets(await Promise.all(backups), call.redact) };
  },
});

const readTopology = tool({
  name: "read_topology",
  description: "The RavenDB cluster's nodes, roles and leader, or the nodes that hold the database.",
  input: { scope: v.optional(oneOf(["cluster", "database"], "Default: cluster")) },
  effect: "read",
  async run({ scope }, call) {
    return {
      topology: await (scope === "database" ? get(call, "topology", { name: databaseOf(call) }) : get(call, "cluster")),
    };
  },
});

const readDatabaseSettings = tool({
  name: "read_database_settings",
  description:
    "The RavenDB database's effective configuration, with secrets hidden. By default, only what differs from the defaults.",
  input: {
    filter: v.optional(text("Show every setting whose key contains this, such as Indexing")),
    includeDefaults: v.optional(flag()),
  },
  effect: "read",
  async run({ filter = "", includeDefaults = filter !== "" }, call) {
    const all = (await get(call, "settings")).Settings.map(effectiveSetting);
    const settings = all
      .filter(
        ({ key, source }) =>
          key.toLowerCase().includes(filter.toLowerCase()) && (includeDefaults || source !== "default"),
      )
      .map((each) => ({
        ...each,
        value: hideSecrets(each.value, call.redact, each.key),
      }));
    return { settings };
  },
});

export const diagnostics: RavenTool[] = [
  statsTool(
    "read_essential_stats",
    "essentialStats",
    "The cheapest RavenDB counts: documents, indexes, tombstones, conflicts.",
  ),
  statsTool(
    "read_detailed_stats",
    "detailedStats",
    "As read_database_stats, with the counts of identities and compare-exchange values.",
  ),
  readDatabaseHealth,
  readOngoingTasks,
  readSubscriptions,
  readBackupStatus,
  readTopology,
  readDatabaseSettings,
];
