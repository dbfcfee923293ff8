import { leading } from "../../../core/reply-budget.ts";
import type { Reply } from "../../../core/tool.ts";
import { fitToReplyLimit, jsonBytes } from "../../../core/truncate.ts";
import { isJsonObject, parseExact } from "../../../core/values/exact-json.ts";
import { maskData, maskRecord } from "../../../core/values/mask-data.ts";
import type { Masks } from "../../../core/values/masks.ts";
import type { Document, QueryAnswer } from "../answers.ts";
import type { RavenCall } from "../dialect.ts";
import { clauseAt, type Token } from "../guard/rql-tokens.ts";
import { leavesOf, without } from "../json.ts";
import { TooLarge } from "../too-large.ts";
import { maskCopies } from "./copied-secrets.ts";
import { runQuery } from "./fetch.ts";
import { maskRenamed, type Renames, renamesInQuery } from "./renamed-secrets.ts";

/** What a query can bring beside its rows. Each is an object, or a list, of separate things. */
const EXTRAS = [
  "Includes",
  "CounterIncludes",
  "TimeSeriesIncludes",
  "RevisionIncludes",
  "CompareExchangeValueIncludes",
  "Highlightings",
  "Explanations",
  "Timings",
];
/** Metadata of the document behind a projection, which would outweigh the selected fields. */
const BULKY_METADATA = ["@change-vector", "@flags", "@last-modified"];
/** A query's text does not tell what these give: the `Value` beside a `Name`, or a member that is found at run time. */
const READS_UNNAMED_FIELD = /\bvalues?\b|\bentries\b|[\w\])]\[\s*[^\]\d'"\s]/i;

/** The stored documents behind projected rows. One that is too large is left out. */
async function sourcesOf(ids: string[], call: RavenCall): Promise<Document[]> {
  if (ids.length === 0) return [];
  const query = { query: "from @all_docs where id() in ($ids)", parameters: { ids }, pageSize: ids.length };
  const answer = await runQuery(call, query).catch((error) => {
    if (!(error instanceof TooLarge)) throw error;
    return undefined;
  });
  if (ids.length === 1 || (answer && !answer.CutToRows)) return answer?.Results ?? [];
  const half = Math.ceil(ids.length / 2);
  return [...(await sourcesOf(ids.slice(0, half), call)), ...(await sourcesOf(ids.slice(half), call))];
}

/** A row of `suggest` or `facet`, which lists the values of the field that it names. */
function isTermList(row: Reply): boolean {
  return !row["@metadata"] && typeof row.Name === "string" && Array.isArray(row.Suggestions ?? row.Values);
}

function maskTerms(masks: Masks, row: Reply, renames: Renames): Reply {
  const names = [String(row.Name), ...(renames.get(String(row.Name)) ?? [])];
  const masked = (term: unknown): unknown => names.reduce((shown, name) => maskData(masks, shown, name), term);
  if (!Array.isArray(row.Values)) return { ...row, Suggestions: masked(row.Suggestions) };
  return { ...row, Values: row.Values.map((value) => ({ ...value, Range: masked(value.Range) })) };
}

/** Masks a query's rows as the stored documents would be, under whatever names it gave their fields. */
export async function maskRows(rows: Document[], query: string, call: RavenCall): Promise<Reply[]> {
  const { masks } = call;
  const projected = rows.filter((row) => row["@metadata"]?.["@projection"]);
  if (masks.isOn && rows.some(isTermList)) {
    const renames = renamesInQuery(query);
    return rows.map((row) => maskRecord(masks, maskTerms(masks, row, renames)));
  }
  if (!masks.isOn || projected.length === 0) return rows.map((row) => maskRecord(masks, row));
  const renames = renamesInQuery(query);
  const ids = READS_UNNAMED_FIELD.test(query) ? projected.flatMap((row) => row["@metadata"]["@id"] ?? []) : [];
  const sources = new Map((await sourcesOf([...new Set(ids)], call)).map((each) => [each["@metadata"]["@id"], each]));
  return rows.map((row) =>
    maskRecord(masks, maskCopies(masks, sources.get(row["@metadata"]?.["@id"]), maskRenamed(masks, row, renames))),
  );
}

function withBriefMetadata(row: Reply, isRanked: boolean): Reply {
  const metadata = row["@metadata"];
  if (!isJsonObject(metadata) || !metadata["@projection"]) return row;
  return { ...row, "@metadata": without(metadata, isRanked ? BULKY_METADATA : [...BULKY_METADATA, "@index-score"]) };
}

type FittedRows = { rows: Reply[]; marks?: Reply };

/** The leading rows that fit. A first row that is too large is cut here, so that `omitted` only ever counts rows. */
export function fitRows(all: Reply[], room: number, field: string): FittedRows {
  const rows = leading(all, room);
  if (jsonBytes(rows) <= room + 2) return { rows };
  const cut = parseExact(fitToReplyLimit({ [field]: rows }, room));
  if (!isJsonObject(cut) || !Array.isArray(cut[field])) return { rows };
  return { rows: cut[field], marks: { degraded: true, cut_at: cut.cut_at } };
}

function extrasOf(answer: QueryAnswer): { kind: string; name: string; value: unknown }[] {
  return EXTRAS.flatMap((kind) => Object.entries(answer[kind] ?? {}).map(([name, value]) => ({ kind, name, value })));
}

/** The rows and what was included with them, within `room`. Where both do not fit, rows get at least half. */
export function fitAnswer(
  answer: QueryAnswer,
  masked: Reply[],
  tokens: Token[],
  room: number,
  call: RavenCall,
): FittedRows {
  const isRanked = tokens.some(({ word }) => ["search", "score", "boost", "morelikethis"].includes(word));
  const brief = masked.map((row) => withBriefMetadata(row, isRanked));
  const extras = extrasOf(answer).map(({ kind, name, value }) => ({
    kind,
    member: maskRecord(call.masks, { [name]: value }),
    name,
  }));
  const roomForRows = room - Math.min(jsonBytes(extras.map(({ member }) => member)), room / 2);
  // The fields that were asked for matter more than the ids that were not.
  const isBare = clauseAt(tokens, "select") >= 0 && brief.length > 1 && jsonBytes(brief) > roomForRows;
  const bare = isBare ? brief.map((row) => without(row, ["@metadata"])) : brief;
  const isWorthIt = isBare && jsonBytes(bare) < 0.75 * jsonBytes(brief);
  const { rows, marks } = fitRows(isWorthIt ? bare : brief, roomForRows, "results");

  const mentioned = new Set(leavesOf(rows).map((leaf) => typeof leaf === "string" && leaf.toLowerCase()));
  const isMentioned = ({ name }: { name: string }): number => Number(mentioned.has(name.toLowerCase()));
  const included: Record<string, Reply> = {};
  let left = room - jsonBytes(rows);
  let omitted = 0;
  for (const { kind, member } of extras.sort((a, b) => isMentioned(b) - isMentioned(a))) {
    const bytes = jsonBytes(member) + (included[kind] ? 0 : kind.length + 4);
    if (bytes > left) omitted++;
    else {
      left -= bytes;
      included[kind] = Object.assign(included[kind] ?? {}, member);
    }
  }
  const shown = Object.entries(included).map(([kind, members]) => [
    kind,
    Array.isArray(answer[kind]) ? Object.values(members) : members,
  ]);
  return {
    rows,
    marks: {
      ...marks,
      included: shown.length > 0 ? Object.fromEntries(shown) : undefined,
      included_omitted: omitted || undefined,
      metadata_omitted: isWorthIt || undefined,
    },
  };
}
