import { termsOf } from "./search-terms.ts";

/** Of a longer query, the start and the end are read. */
const MAX_CHARS = 4_000;
const MAX_CLAUSES = 16;
/** Text without punctuation is cut into runs of this many words. */
const RUN = /(?:\S+\s*){1,30}/g;
/** A piece with fewer terms, such as an item of a list, says too little to stand alone. */
const MIN_CLAUSE_TERMS = 2;
const BOUNDARY = /(?<=[.?!;:,])\s+|\n+|[。？！；，]|\s+(?:and then|and|then)\s+/i;
const URL = /\bhttps?:\/\/([^\s/]+)\S*/g;
const ENCODED = /(?<![A-Za-z\d+/=])(?=[A-Za-z/]*[\d+])[A-Za-z\d+/=]{80,}/g;
const PATH = /(?<=^|[\s"'`(])(?:~|\.{1,2}|[A-Za-z]:)?[\\/][\w.-]+(?:[\\/][\w.-]*)*(?<!\.)/g;
/** What stands before the path of a file that is to be written, in the same sentence. */
const BEFORE_OUTPUT =
  /\b(sav(e|ed|ing)|writ(e|ten|ing)|export|store|output|put|create|generate|make|give)\b((?!\. )[^\n])*\b(to|in|into|as|at|on|under):?\s+["'`]?$/i;
/** What tools call the files with these extensions. Any other is a plain file. */
const FILE_KINDS: [RegExp, string][] = [
  [/\.xls[xm]?$/i, "excel sheet"],
  [/\.docx?$/i, "word document"],
  [/\.pptx?$/i, "powerpoint presentation"],
  [/\.pdf$/i, "pdf"],
  [/\.csv$/i, "csv file"],
  [/\.(png|jpe?g|gif|svg|webp)$/i, "image"],
  [/\.(wav|mp3|flac|ogg)$/i, "audio file"],
  [/\.(mp4|mov|mkv)$/i, "video file"],
  [/\.(txt|log)$/i, "text file"],
  [/\.\w{1,5}$/, "file"],
];

function clausesOf(text: string): string[] {
  const clauses: string[] = [];
  const isShort = (piece: string): boolean => termsOf(piece).length < MIN_CLAUSE_TERMS;
  for (const piece of text.split(BOUNDARY).flatMap((each) => each.match(RUN) ?? [])) {
    const last = clauses.at(-1);
    if (last !== undefined && (isShort(last) || isShort(piece))) clauses[clauses.length - 1] = `${last} ${piece}`;
    else clauses.push(piece);
  }
  const size = Math.ceil(clauses.length / MAX_CLAUSES) || 1;
  return Array.from({ length: Math.ceil(clauses.length / size) }, (_, at) =>
    clauses.slice(at * size, (at + 1) * size).join(" "),
  );
}

/**
 * A query as a whole, and its steps if it has several: "read the sheet, and plot it as a chart" has two. Paths,
 * addresses and encoded data are a tool's arguments, so only their kind is kept. Writing a file is a step of its own.
 */
export function splitQuery(query: string): { whole: string; steps: string[] } {
  const outputs = new Set<string>();
  const whole = (query.length > MAX_CHARS ? `${query.slice(0, MAX_CHARS / 2)}\n${query.slice(-MAX_CHARS / 2)}` : query)
    .toWellFormed()
    .replace(URL, "$1 url")
    .replace(PATH, (path, at, text) => {
      const kind = FILE_KINDS.find(([extension]) => extension.test(path))?.[1];
      if (kind && BEFORE_OUTPUT.test(text.slice(Math.max(0, at - 200), at))) outputs.add(`write ${kind}`);
      return kind ?? "directory";
    })
    .replace(ENCODED, "");
  const steps = [...clausesOf(whole), ...outputs];
  return { whole, steps: steps.length > 1 ? steps : [] };
}
