import { readFileSync, statSync } from "node:fs";
import { ConfigError, messageOf } from "./setting.ts";

/** Windows PowerShell saves UTF-16, and starts it with one of these marks. */
const ENCODING_BY_MARK: Record<string, Bun.Encoding> = { fffe: "utf-16le", feff: "utf-16be" };

/** The text of a file that a person wrote, with every line ending in LF. */
export function readTextFile(path: string, maxMegabytes: number): string {
  try {
    if (statSync(path).size > maxMegabytes * 1e6) throw new Error(`it is larger than ${maxMegabytes} MB`);
    const bytes = readFileSync(path);
    const text = new TextDecoder(ENCODING_BY_MARK[bytes.toString("hex", 0, 2)], { fatal: true }).decode(bytes);
    if (text.includes("\0")) throw new TypeError();
    // YAML takes a lone CR for text, so that a first comment would swallow the whole file with its guards.
    return text.replace(/\r\n?/g, "\n");
  } catch (error) {
    const cause = error instanceof TypeError ? "it is not UTF-8 text. Save it as UTF-8" : messageOf(error);
    throw new ConfigError(`Cannot read ${path}: ${cause}.`);
  }
}
