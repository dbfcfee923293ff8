/** Within double quotes, cmd or PowerShell still acts on these. A closing backslash would escape the quote. */
const UNQUOTABLE_ON_WINDOWS = /["“”„%$`!\r\n]|\\$/;

export function posixWord(word: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** PowerShell keeps a bare `--` for itself, so that is quoted too. */
function windowsWord(word: string): string {
  return /^(--)?\w[\w-]*$/.test(word) ? word : `"${word}"`;
}

/** A line to paste into a shell. On Windows there is none if cmd and PowerShell would not both read it right. */
export function shellLine(program: string, words: string[], platform: string): string | undefined {
  if (platform !== "win32") return [program, ...words.map(posixWord)].join(" ");
  // PowerShell passes a word with no space to a .cmd shim unquoted, where cmd would act on its symbols.
  if (words.some((word) => UNQUOTABLE_ON_WINDOWS.test(word) || /[&|<>^]/.test(word))) return undefined;
  return [program, ...words.map(windowsWord)].join(" ");
}
