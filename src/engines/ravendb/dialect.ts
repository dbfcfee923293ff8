import type { WriteSummary } from "../../core/dialect.ts";
import { type Call, type DefineTool, type Tool, toolsOf } from "../../core/tool.ts";
import type { Answers, WriteAnswer } from "./answers.ts";
import type { HttpRequest } from "./guard/routes.ts";
import type { ReadOp, WriteOp } from "./operations.ts";

export type Scope = { database?: string };
export type Raven = {
  read: ReadOp;
  checkedRead: { op: ReadOp; request: HttpRequest; scope: Scope };
  answers: Answers;
  write: WriteOp;
  checkedWrite: WriteSummary & { op: WriteOp; request: HttpRequest; scope: Scope };
  written: WriteAnswer;
  scope: Scope;
};
export type RavenCall = Call<Raven>;
export type RavenTool = Tool<Raven>;

export const tool: DefineTool<Raven> = toolsOf<Raven>();
