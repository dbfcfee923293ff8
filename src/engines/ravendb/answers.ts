import type { Reply } from "../../core/tool.ts";

// What the server answers, as far as the tools read it. Numbers of a document that JavaScript would respell are raw JSON.

export type Metadata = Reply & { "@id"?: string; "@collection"?: string; "@change-vector"?: string };
export type Document = Reply & { "@metadata": Metadata };

export type AiTaskType = "GenAi" | "EmbeddingsGeneration";
export type OngoingTask = Reply & { TaskId: number; TaskType: string; Configuration?: Reply };
export type AiTask = OngoingTask & { TaskType: AiTaskType; Configuration: Reply };

export type QueryAnswer = Reply & {
  /** Documents, or projections of them. */
  Results: Document[];
  /** It is -1 where the server did not count. */
  TotalResults: number;
  /** The total within the query's own limit. */
  CappedMaxResults?: number;
  /** Ours: the page was too large, so only this many rows were asked for. */
  CutToRows?: number;
};

/** A patch in test mode. The route for one document calls its output Info, and the one for queries Output. */
type TestRun = {
  Status: string;
  OriginalDocument?: Reply | null;
  ModifiedDocument?: Reply | null;
  Debug?: { Actions?: Record<string, unknown[]>; Info?: unknown[]; Output?: unknown[] };
};

export type OperationState = {
  Status?: string;
  Progress?: { Processed?: number; Total?: number } | null;
  Result?: (Reply & { Total?: number }) | null;
};

export type WriteAnswer = Reply & OperationState & { OperationId?: number };

type SettingValues = Record<string, { Value?: unknown; HasValue?: boolean }>;
export type ServerSetting = {
  Metadata: { Keys: [string, ...string[]]; DefaultValue: unknown; IsSecured: boolean };
  ServerValues?: SettingValues;
  DatabaseValues?: SettingValues;
};

export type IndexErrors = { Name: string; Errors: Reply[] };
type Statistics = Reply & { Indexes?: Reply[] };
type Results<Row> = { Results?: Row[] };

/** The answer to a GET of each resource. */
type Resources = {
  version: { FullVersion: string; Url: string };
  node: Reply;
  databases: { Databases: (Reply & { TotalSize?: { SizeInBytes: number } | null })[] };
  databaseNames: { Databases: string[] };
  cluster: Reply;
  topology: Reply;
  backup: { Status?: Reply | null };
  health: Reply;
  stats: Statistics;
  essentialStats: Statistics;
  detailedStats: Statistics;
  collections: { CountOfDocuments: number; Collections: Record<string, number> };
  settings: { Settings: ServerSetting[] };
  document: Results<Document | null>;
  indexes: Results<Reply>;
  indexStats: Results<Reply>;
  indexErrors: Results<IndexErrors>;
  indexingStatus: { Status: string; Indexes: Reply[] };
  tasks: { OngoingTasks?: OngoingTask[]; PullReplications?: Reply[] };
  subscriptions: Results<Reply & { Connections?: unknown[] }>;
  operations: Results<Reply & { State: OperationState }>;
  operation: OperationState;
};
export type Resource = keyof Resources;

export type ReadAnswers = Resources & { query: QueryAnswer; test_patch: TestRun; test_patch_by_query: TestRun };
/** The answer to each kind of read. It is undefined where the server says "not found". */
export type Answers = { [Kind in keyof ReadAnswers]: ReadAnswers[Kind] | undefined };
