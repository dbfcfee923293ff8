import { invalid, refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import { isSameJson } from "../json.ts";
import { guardScript } from "./script.ts";
import { SCRIPT_KINDS } from "./script-names.ts";

const SETTABLE = ["Name", "Maps", "Reduce", "Fields"];
/** What an operator chose for an index. A new definition may keep these, and never change them. */
export const KEPT = ["Configuration", "Priority", "DeploymentMode", "ArchivedDataProcessingBehavior"];

/** The server takes names that differ only in case, or in _ for /, for the same index. */
export function isSameIndex(a: unknown, b: unknown): boolean {
  const plain = (name: unknown): string =>
    String(name)
      .toLowerCase()
      .replaceAll("_", "/")
      .replace(/^replacementof\//, "");
  return plain(a) === plain(b);
}

function checkReplaced(old: Reply, name: string): void {
  if (old.OutputReduceToCollection) {
    throw refused("That index writes its results as documents, and replacing it would delete them.", "Use a new name.");
  }
  if (String(old.LockMode ?? "Unlock") !== "Unlock")
    throw refused("That index is locked against changes.", "Use a new name.");
  if (![name, `ReplacementOf/${name}`].includes(String(old.Name))) {
    throw refused(
      "An index has the same name but for case, _ or /.",
      "Spell it as read_indexes does, or use a new name.",
    );
  }
}

/** `replaced` holds the stored definitions of the same name. */
export function checkIndex(definition: Reply, replaced: Reply[]): void {
  const name = String(definition.Name);
  if (!/^[\p{L}\p{N}_/.-]{1,200}$/u.test(name)) throw invalid("An index name has letters, digits and _ / . - only.");
  if (/^(auto|replacementof)[/_]/i.test(name))
    throw refused("Names under Auto/ and ReplacementOf/ belong to the server.");
  for (const [key, value] of Object.entries(definition)) {
    const isKept = KEPT.includes(key) && replaced.some((old) => isSameJson(old[key], value));
    if (!SETTABLE.includes(key) && !isKept) throw refused(`An index definition may not set ${key}.`);
  }
  for (const old of replaced) checkReplaced(old, name);
  for (const script of [definition.Maps, definition.Reduce ?? []].flat().map(String)) {
    if (/^\s*(from\s|docs\b|results\b)/.test(script)) {
      throw refused(
        "A C# index can run any code inside the server, so only JavaScript indexes are allowed.",
        "Write a map like this: map('Orders', o => ({ Company: o.Company }))",
      );
    }
    guardScript(script, SCRIPT_KINDS.index);
  }
}
