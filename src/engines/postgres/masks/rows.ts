import type { Masks } from "../../../core/values/masks.ts";
import { secrecyOfName } from "../../../core/values/secrets/names.ts";
import type { Cell, Column } from "../dialect.ts";
import { ANY_COLUMN, type ColumnSources, namesOfColumn, type RowField } from "../guard/column-sources.ts";
import { maskMessage, maskSql } from "./sql-text.ts";

const BOOL = 16;
/** A row, or an array of rows. One with a secret field is masked whole. */
const ROW_TEXT = /^(\{"?)?\(/;
/** The statistics of a column hold samples of its values. */
const SAMPLES = ["most_common_vals", "histogram_bounds", "most_common_elems"];

/** In a table of settings, `name` says what `value` holds, and `meta_key` what `meta_value` holds. */
function labelsOf(name: string): string[] {
  if (SAMPLES.includes(name)) return ["attname"];
  const prefix = /^(.*?)(?:value|val|setting)$/.exec(name)?.[1];
  return prefix === undefined ? [] : ["name", "key", "field"].flatMap((label) => [prefix + label, label]);
}

/** A `bytea` that holds a secret is withheld whole. */
function maskCell(masks: Masks, cell: string, name: string | undefined): string {
  if (!cell.startsWith("\\x")) return masks.text(cell, [name]);
  const bytes = Buffer.from(cell.slice(2), "hex");
  return masks.mark(bytes, [name]).secrets.length > 0 ? masks.whole(bytes) : masks.text(cell, [name]);
}

/** Masks each cell by its form, and by every name that its column was stored under. */
export function rowMasker(
  masks: Masks,
  columns: Column[],
  { sources, rowFields, showsSql }: { sources: ColumnSources; rowFields: RowField[]; showsSql: boolean },
): (row: Cell[]) => Cell[] {
  const allNames = columns.map(({ name }, at) => namesOfColumn(sources, name, at));
  const maskers = columns.map(({ name, dataTypeID }, at) => {
    const names = allNames[at] ?? [];
    const labels = names.flatMap(labelsOf);
    const labelsAt = allNames.flatMap((other, place) => (other.some((each) => labels.includes(each)) ? place : []));
    const fields = rowFields.filter(({ alias }) => names.includes(alias)).map((field) => field.name);
    const unplaced = names.includes(ANY_COLUMN) ? rowFields.map((field) => field.name) : [];
    const isSql = name === "QUERY PLAN" || (showsSql && name === "query");
    return (cell: string, row: Cell[]): string => {
      if (dataTypeID === BOOL) return cell;
      if (isSql) return maskSql(masks, cell);
      const secretNames = [
        ...names,
        ...unplaced,
        ...(ROW_TEXT.test(cell) ? fields : []),
        ...labelsAt.flatMap((place) => row[place] ?? []),
      ].filter(secrecyOfName);
      const whole = showsSql ? maskMessage(masks, cell) : cell;
      if (secretNames.length === 0) return maskCell(masks, whole, undefined);
      return secretNames.reduce((shown, each) => maskCell(masks, shown, each), whole);
    };
  });
  return (row) => row.map((cell, at) => cell && (maskers[at]?.(cell, row) ?? cell));
}
