import type { Masks } from "../../core/values/masks.ts";
import type { Cell } from "./dialect.ts";

/** In a table of settings, one of these says what the column `value` holds. */
const NAMING_COLUMNS = ["name", "key", "field"];

/** Masks each cell by its form and by the name of its column. A `bytea` that holds a secret is withheld whole. */
export function maskRow(row: Cell[], columns: string[], masks: Masks): Cell[] {
  const label = row[columns.findIndex((column) => NAMING_COLUMNS.includes(column))] ?? undefined;
  return row.map((cell, at) => {
    const names = [columns[at] === "value" ? label : columns[at]];
    if (!cell?.startsWith("\\x")) return cell && masks.text(cell, names);
    const bytes = Buffer.from(cell.slice(2), "hex");
    return masks.mark(bytes, names).secrets.length > 0 ? masks.whole(bytes) : cell;
  });
}
