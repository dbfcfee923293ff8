import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a about above after again all also am an and any are as at be because been before being below between both but by
  can could d did do does doing down during each few for from further had has have having he help her here hers him his
  how i if in into is it its just like ll m me more most my myself need no nor not now of off on once only or other our
  ours out over own please re s same she should so some such t than that the their them then there these they this
  those through to too under until up us ve very want was we were what when where which while who whom why will with
  would you your yours`.split(/\s+/),
);
/** Scripts that put no spaces between words. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー`;
const WORD = new RegExp(String.raw`[${UNSPACED}]+|[[\p{L}\p{N}\p{M}]--[${UNSPACED}]]+`, "gv");
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, "v");
const MAX_WORD_CHARS = 40;
const MAX_STEMS = 100_000;
const stems = new Map<string, string>();

/** `getHTTPStatus` and `get_http-status` both become three words. */
export function splitIdentifiers(text: string): string {
  return text.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_./-]+/g, " ");
}

function stemOf(word: string): string {
  let stem = stems.get(word);
  if (stem === undefined) {
    if (stems.size >= MAX_STEMS) stems.clear();
    stem = stemmer(word.slice(0, MAX_WORD_CHARS));
    stems.set(word, stem);
  }
  return stem;
}

/** What BM25 counts: stems, and pairs of characters where there are no spaces. */
export function termsOf(text: string): string[] {
  const terms: string[] = [];
  const normal = text.normalize("NFKC");
  for (const word of splitIdentifiers(normal).toLowerCase().match(WORD) ?? []) {
    if (IS_UNSPACED.test(word))
      for (let at = 0; at < Math.max(1, word.length - 1); at++) terms.push(word.slice(at, at + 2));
    else if (!STOP_WORDS.has(word)) terms.push(stemOf(word));
  }
  // "GitHub" is also the word "github".
  for (const word of normal.match(/\b[A-Z][a-z]+[A-Z][A-Za-z]*\b/g) ?? []) terms.push(stemOf(word.toLowerCase()));
  return terms;
}

/** The word that tools use, and what people say instead. */
const SYNONYMS = Object.entries({
  write: "save store export",
  search: "find lookup",
  create: "generate make",
  delete: "remove erase",
  read: "open view",
  directory: "folder",
  image: "picture photo",
  diff: "changes differences",
}).map(([word, others]) => ({ term: stemOf(word), others: termsOf(others) }));

/** The terms that tools would use for these, and that are not among them. */
export function synonymsOf(terms: string[]): string[] {
  return SYNONYMS.filter(
    ({ term, others }) => !terms.includes(term) && others.some((each) => terms.includes(each)),
  ).map(({ term }) => term);
}
