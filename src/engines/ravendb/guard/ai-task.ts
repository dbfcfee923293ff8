import type { Settings } from "../../../config/table.ts";
import { Failure, invalid, refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { isJsonObject } from "../../../core/values/exact-json.ts";
import type { AiTask, AiTaskType, OngoingTask } from "../answers.ts";
import { isSameJson, without } from "../json.ts";
import { checkWritableCollection } from "./document.ts";
import { guardReadQuery } from "./rql.ts";
import { guardScript } from "./script.ts";
import { SCRIPT_KINDS } from "./script-names.ts";

/** The rest says which data goes to which provider, what expires when, and whether the task runs. */
export const CHANGEABLE: Record<AiTaskType, string[]> = {
  GenAi: ["Prompt", "SampleObject", "JsonSchema", "GenAiTransformation", "UpdateScript", "MaxConcurrency"],
  EmbeddingsGeneration: [
    "EmbeddingsPathConfigurations",
    "EmbeddingsTransformation",
    "ChunkingOptionsForQuerying",
    "Quantization",
  ],
};

export function isAiTask(task: OngoingTask): task is AiTask {
  return Object.hasOwn(CHANGEABLE, task.TaskType);
}

/** The configuration without the copy of its script that the server derives. */
export function configurationOf(task: AiTask): Reply {
  return without(task.Configuration, ["Transforms"]);
}

export function updatedConfiguration(task: AiTask, changes: Reply): Reply {
  const updated = configurationOf(task);
  const changeable = CHANGEABLE[task.TaskType];
  for (const [key, value] of Object.entries(changes)) {
    const old = updated[key];
    if (changeable.includes(key))
      updated[key] = isJsonObject(old) && isJsonObject(value) ? { ...old, ...value } : value;
    else if (!isSameJson(value, task.Configuration[key])) {
      throw refused(`${key.slice(0, 60)} cannot be changed here.`, `Change only: ${changeable.join(", ")}.`);
    }
  }
  return updated;
}

function checkPart(name: string, code: unknown, guard: (code: string) => unknown): void {
  if (code === undefined || code === null) return;
  if (typeof code !== "string") throw invalid(`${name} must be text.`);
  try {
    guard(code);
  } catch (error) {
    throw error instanceof Failure ? new Failure(error.code, `${name}: ${error.message}`, error.hint) : error;
  }
}

/** Checks everything that a task runs, whether it is new or was stored before. */
export function checkAiTask({ Configuration: given }: AiTask, settings: Settings): void {
  checkWritableCollection(String(given.Collection));
  checkPart("UpdateScript", given.UpdateScript, (code) => guardScript(code, SCRIPT_KINDS.aiUpdate));
  for (const name of ["GenAiTransformation", "EmbeddingsTransformation", "Transforms"]) {
    for (const part of [given[name] ?? []].flat()) {
      if (!isJsonObject(part)) throw invalid(`${name} must be an object with a Script.`);
      checkPart(`${name}.Script`, part.Script, (code) => guardScript(code, SCRIPT_KINDS.aiTransform));
    }
  }
  for (const { Query } of [given.Queries].flat().filter(isJsonObject)) {
    checkPart("Queries", Query, (code) => guardReadQuery(code, { ...settings, "ravendb.allow-vector-search": true }));
  }
}

/** The server's route switches backups and replication too. Any AI task may be stopped, whatever it holds. */
export function checkToggle(task: AiTask, enabled: boolean, settings: Settings): void {
  if (!isAiTask(task)) throw refused("Only GenAI and embeddings tasks can be switched.");
  if (enabled) checkAiTask(task, settings);
}
