import { refused } from "../../../core/failure.ts";
import type { Document, QueryAnswer } from "../answers.ts";
import type { RavenCall } from "../dialect.ts";
import { checkWritableCollection } from "../guard/document.ts";
import { outlineOf, withoutPaging } from "../guard/rql-outline.ts";
import type { Rql } from "../operations.ts";
import { TooLarge } from "../too-large.ts";
import { runQuery } from "./fetch.ts";
import { holdsLongNumber } from "./patch-rounding.ts";

const WINDOW = 1_000;
const USUAL_READ = 200_000;
const MAX_CANDIDATES = 5_000;

export type Match = { id: string; changeVector?: string };

export type Matches = {
  documents: number;
  /** Those that time or size did not let us read. */
  unread: number;
  /** Any start of this list is spread over all that was read. */
  candidates: Match[];
  withLongNumbers: Match[];
};

/** A number from 0 to 1. Sorted by it, any start of 0, 1, 2, ... covers the whole range evenly. */
function spreadOf(position: number): number {
  return (position * 0.618_033_988_749_895) % 1;
}

function matchOf({ "@metadata": metadata }: Document): Match {
  const id = metadata?.["@id"];
  if (id === undefined) throw refused("The query's results are not documents.", "Use a collection or a map index.");
  checkWritableCollection(metadata["@collection"] ?? "@empty");
  return { id, changeVector: metadata["@change-vector"] };
}

/** Pages from all over a query's results. A single document that is too large to read gives `undefined`. */
async function* pagesOf(matching: Rql, total: number, call: RavenCall): AsyncGenerator<QueryAnswer | undefined> {
  const { query, skip } = withoutPaging(matching.query, matching.parameters);
  const windows = Array.from({ length: Math.ceil(total / WINDOW) }, (_, at) => at);
  let most = WINDOW;
  for (const window of windows.sort((a, b) => spreadOf(a) - spreadOf(b))) {
    const end = Math.min(total, (window + 1) * WINDOW);
    for (let at = window * WINDOW; at < end; ) {
      const pageSize = Math.min(most, end - at);
      const paged = { ...matching, query: `${query} limit ${skip + at}, ${pageSize}`, pageSize };
      const page = await runQuery(call, paged).catch((error) => {
        if (!(error instanceof TooLarge)) throw error;
        return undefined;
      });
      const cutTo = page ? page.CutToRows : 1;
      at += cutTo ?? pageSize;
      most = cutTo ?? Math.ceil(most * 1.25);
      yield page;
    }
  }
}

/** Reads the documents that a patch would run on. Only here are their numbers still exact. */
export async function readMatches(
  matching: Rql,
  total: number,
  { budgetMs, needsAll }: { budgetMs: number; needsAll: boolean },
  call: RavenCall,
): Promise<Matches> {
  const deadline = Date.now() + budgetMs;
  const most = needsAll ? total : Math.min(total, USUAL_READ);
  const share = MAX_CANDIDATES / most;
  // Only a stored index can have several entries for one document, and the server's total counts entries.
  const { isIndex } = outlineOf(matching.query);
  let read = 0;
  const ids = new Set<string>();
  const candidates: [number, Match][] = [];
  const withLongNumbers: Match[] = [];
  let isWhole = true;
  for await (const page of pagesOf(matching, total, call)) {
    isWhole &&= page !== undefined;
    for (const document of page?.Results ?? []) {
      const match = matchOf(document);
      if (ids.has(match.id)) continue;
      const spread = spreadOf(read++);
      if (isIndex) ids.add(match.id);
      if (spread < share) candidates.push([spread, match]);
      if (holdsLongNumber(document)) withLongNumbers.push(match);
    }
    call.progress(read, total, "Reading the documents that match");
    if (read < total && (Date.now() > deadline || read >= most)) {
      isWhole = false;
      break;
    }
  }
  const documents = isWhole && isIndex ? read : total;
  return {
    documents,
    unread: Math.max(documents - read, 0),
    candidates: candidates.sort(([a], [b]) => a - b).map(([, match]) => match),
    withLongNumbers,
  };
}
