import type { WriteSummary } from "../../core/dialect.ts";
import { type Call, type DefineTool, type Reply, type Tool, toolsOf } from "../../core/tool.ts";
import type { Request, Resource } from "./guard/routes.ts";

/** A document as the server sends it. Numbers that JavaScript would respell are raw JSON. */
export type Document = Reply & { "@metadata": Reply };
export type AiTaskType = "GenAi" | "EmbeddingsGeneration";
export type AiTask = { TaskId: number; TaskType: AiTaskType; Configuration: Reply };

type Patch = { id: string; script: string; parameters?: Reply; changeVector?: string };
type Rql = { query: string; parameters?: Reply };

export type ReadOp =
  | { kind: "get"; resource: Resource; search?: Record<string, string | number | undefined> }
  | ({ kind: "query"; pageSize: number; metadataOnly?: boolean; fresh?: boolean } & Rql)
  | ({ kind: "test_patch" } & Patch)
  | ({ kind: "test_patch_by_query"; id: string } & Rql);

/** Something that a preview saw. It is read again just before the write, where the server cannot check it itself. */
export type Condition = { read: ReadOp; holds(answer: Reply | undefined): boolean; otherwise: string };

export type WriteOp = { requires?: Condition[] } & (
  | { kind: "put"; id: string; document: Document; replaces: Reply | undefined }
  | ({ kind: "patch" } & Patch)
  | ({ kind: "patch_by_query" } & Rql)
  | { kind: "put_index"; definition: Reply; replaces: Reply[] }
  | { kind: "update_ai_task"; task: AiTask; changes: Reply }
  | { kind: "toggle_ai_task"; task: AiTask; enabled: boolean }
);

export type Op = ReadOp | WriteOp;

/** An answer is undefined where the server says "not found". */
type Answer = Reply | undefined;
type Scope = { database?: string };
export type Raven = {
  read: ReadOp;
  checkedRead: { op: ReadOp; request: Request; scope: Scope };
  answers: Record<ReadOp["kind"], Answer>;
  write: WriteOp;
  checkedWrite: WriteSummary & { op: WriteOp; request: Request; scope: Scope };
  written: Answer;
  scope: Scope;
};
export type RavenCall = Call<Raven>;
export type RavenTool = Tool<Raven>;

export const tool: DefineTool<Raven> = toolsOf<Raven>();
