import { invalid } from "../../../core/failure.ts";
import { flag, jsonText, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import type { AiTask } from "../answers.ts";
import { type RavenCall, type RavenTool, tool } from "../dialect.ts";
import { CHANGEABLE, configurationOf, isAiTask, updatedConfiguration } from "../guard/ai-task.ts";
import { isSameJson, objectArgument } from "../json.ts";
import type { ReadOperation, WriteRequirement } from "../operations.ts";
import { hideSecrets } from "../secrets.ts";
import { describeChange, roomFor } from "./diff.ts";
import { get } from "./fetch.ts";
import { previewAndWrite } from "./preview-and-write.ts";

const task = text("The task's name or id");
const WHEN_RUNNING = {
  GenAi: "While it runs, it sends documents to the model, which costs money, and it updates every matching document.",
  EmbeddingsGeneration:
    "While it runs, it sends text to the model, which can cost money, and it replaces the stored embeddings.",
};

async function aiTasks(call: { read: ReadOperation }): Promise<AiTask[]> {
  return ((await get(call, "tasks")).OngoingTasks ?? []).filter(isAiTask);
}

async function findTask(call: RavenCall, wanted: string): Promise<AiTask> {
  const all = await aiTasks(call);
  const found =
    all.find((each) => String(each.Configuration.Name).toLowerCase() === wanted.toLowerCase()) ??
    all.find((each) => String(each.TaskId) === wanted);
  if (!found) throw invalid("No GenAI or embeddings task has that name or id.", "Call read_ai_tasks.");
  return found;
}

function summaryOf(found: AiTask, call: RavenCall): Reply {
  const { Name, Collection, ConnectionStringName } = found.Configuration;
  return {
    id: found.TaskId,
    name: Name,
    type: found.TaskType,
    state: found.TaskState,
    collection: Collection,
    connection_string_name: ConnectionStringName,
    error: hideSecrets(found.Error ?? undefined, call.redact),
  };
}

function unchanged(found: AiTask): WriteRequirement[] {
  const isSame = (each: AiTask): boolean =>
    each.TaskId === found.TaskId && isSameJson(each.Configuration, found.Configuration);
  const holds = async (read: ReadOperation): Promise<boolean> => (await aiTasks({ read })).some(isSame);
  return [{ holds, otherwise: "The task has changed since the preview." }];
}

export const aiTaskReads: RavenTool[] = [
  tool({
    name: "read_ai_tasks",
    description: "List RavenDB's GenAI and embeddings tasks.",
    input: {},
    effect: "read",
    run: async (_, call) => ({
      tasks: (await aiTasks(call)).map((each) => summaryOf(each, call)),
    }),
  }),
  tool({
    name: "read_ai_task",
    description: "The configuration and scripts of one GenAI or embeddings task.",
    input: { task },
    effect: "read",
    async run(input, call) {
      const found = await findTask(call, input.task);
      const configuration = hideSecrets(configurationOf(found), call.redact);
      return { ...summaryOf(found, call), configuration, changeable: CHANGEABLE[found.TaskType] };
    },
  }),
];

const update = previewAndWrite({
  name: "update_ai_task",
  does: "a change to a GenAI or embeddings task",
  details: "read_ai_task lists what can be changed.",
  input: { task, configuration: jsonText('The members to change, such as {"Prompt":"..."}') },
  async plan(input, call) {
    const found = await findTask(call, input.task);
    const changes = objectArgument("configuration", input.configuration);
    return {
      op: { kind: "update_ai_task", task: found, changes, requires: unchanged(found) },
      async preview() {
        const before = hideSecrets(configurationOf(found), call.redact);
        const after = hideSecrets(updatedConfiguration(found, changes), call.redact);
        const warning = `A change can make the task process documents again. ${WHEN_RUNNING[found.TaskType]}`;
        return {
          shown: { ...summaryOf(found, call), warning, ...describeChange(before, after, roomFor(1, call), call.masks) },
        };
      },
      // The server gives a task a new id at every update.
      result: (answer) => ({ name: found.Configuration.Name, id: answer.TaskId }),
    };
  },
});

const toggle = previewAndWrite({
  name: "toggle_ai_task",
  does: "starting or stopping a GenAI or embeddings task",
  details: "Starting one can cost money and change documents.",
  input: { task, enabled: flag() },
  async plan({ task: wanted, enabled }, call) {
    const found = await findTask(call, wanted);
    const action = enabled ? "enable" : "disable";
    const running = {
      warning: WHEN_RUNNING[found.TaskType],
      configuration: hideSecrets(configurationOf(found), call.redact),
    };
    return {
      op: { kind: "toggle_ai_task", task: found, enabled, requires: unchanged(found) },
      preview: async () => ({ shown: { action, ...summaryOf(found, call), ...(enabled && running) } }),
      result: () => ({ name: found.Configuration.Name, enabled }),
    };
  },
});

export const aiTaskWrites: RavenTool[] = [...update, ...toggle];
