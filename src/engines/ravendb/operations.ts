import type { Reply } from "../../core/tool.ts";
import type { AiTask, Answers, Document, Metadata, Resource } from "./answers.ts";

type DocumentPatch = { id: string; script: string; parameters?: Reply; changeVector?: string };
export type Rql = { query: string; parameters?: Reply };
export type UrlParameters = Record<string, string | number | boolean | undefined>;

export type GetOp<Kind extends Resource = Resource> = { kind: Kind; search?: UrlParameters };
export type QueryOp = { kind: "query"; pageSize: number; metadataOnly?: boolean; fresh?: boolean } & Rql;
export type ReadOp =
  GetOp | QueryOp | ({ kind: "test_patch" } & DocumentPatch) | ({ kind: "test_patch_by_query"; id: string } & Rql);

export type ReadOperation = <Op extends ReadOp>(op: Op) => Promise<Answers[Op["kind"]]>;

/** Something that a preview saw. It is read again just before the write, where the server cannot check it itself. */
export type WriteRequirement = { holds(read: ReadOperation): Promise<boolean>; otherwise: string };

export type WriteOp = { requires?: WriteRequirement[] } & (
  | { kind: "put"; id: string; document: Document; replaces: Metadata | undefined }
  | ({ kind: "patch" } & DocumentPatch)
  | ({ kind: "patch_by_query" } & Rql)
  | { kind: "put_index"; definition: Reply; replaces: Reply[] }
  | { kind: "update_ai_task"; task: AiTask; changes: Reply }
  | { kind: "toggle_ai_task"; task: AiTask; enabled: boolean }
);

export type Op = ReadOp | WriteOp;
