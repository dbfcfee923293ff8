import { Failure, invalid } from "../../../core/failure.ts";
import type { Document, QueryAnswer, ReadAnswers, Resource } from "../answers.ts";
import type { GetOp, QueryOp, ReadOperation, UrlParameters } from "../operations.ts";

type ReadAccess = { read: ReadOperation };

export const NO_INDEX = ["There is no index of that name.", "Call read_indexes for the names."] as const;

function found<Answer>(answer: Answer | undefined): Answer {
  if (!answer) throw new Failure("server_error", "The server answered 404 Not Found.", "Call read_database_health.");
  return answer;
}

/** A resource that must exist. */
export async function get<Kind extends Resource>(
  { read }: ReadAccess,
  kind: Kind,
  search?: UrlParameters,
): Promise<ReadAnswers[Kind]> {
  return found<ReadAnswers[Kind]>(await read<GetOp<Kind>>({ kind, search }));
}

export async function runQuery({ read }: ReadAccess, query: Omit<QueryOp, "kind">): Promise<QueryAnswer> {
  const answer = await read({ ...query, kind: "query" });
  if (!answer) throw invalid(...NO_INDEX);
  return answer;
}

export async function getDocument(
  { read }: ReadAccess,
  id: string,
  metadataOnly?: true,
): Promise<Document | undefined> {
  // Without an id, the route would list every document.
  if (id.trim() === "") throw invalid("The argument id must not be empty.");
  return (await read({ kind: "document", search: { id, metadataOnly } }))?.Results?.[0] ?? undefined;
}
